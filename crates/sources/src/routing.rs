//! Finds a command's tables: at `--data`, or where the contract's `servers` say.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use chrono::{DateTime, Utc};
use hallmark_contract::{Contract, Server};
use hallmark_measure::{At, ReadOptions, SourceError, TableRequest};
use hallmark_pushdown::EngineInfo;
use hallmark_scan::{
    Format, Listing, Options, Place, exists, find_schema, find_table, is_bucket, is_one_table, table_name,
};
use hallmark_text::{names, words};
use hallmark_warehouse::DatabaseSpec;

use crate::federation::{Route, Router};
use crate::spec::{database_file, root};
use crate::{Federation, Result, SourceSpec, failure, parse, parse_data};

const PLACEHOLDERS: [&str; 3] = ["{object}", "{table}", "{model}"];

/// What a command's flags say about where to read.
pub struct Choice<'a> {
    /// A path or a URL, which replaces the contract's servers.
    pub data: Option<&'a str>,
    /// The name of one of the contract's servers.
    pub server: Option<&'a str>,
    pub at: At,
}

/// Where the tables of one contract are.
#[derive(Clone)]
pub(crate) struct TableLocator {
    site: Result<Site>,
    /// The stored names of the tables that the contract describes.
    described: BTreeSet<String>,
    /// The folder's tables, unless it is one table. A contract may look for thousands in it.
    listing: Arc<OnceLock<Option<Result<Listing>>>>,
}

#[derive(Clone)]
enum Site {
    /// A table, a folder of tables, or a path with a placeholder for a table's name.
    Files(Place),
    Database(DatabaseSpec),
}

impl Federation {
    /// The tables of `contract`, whose file is in `folder`.
    pub fn for_contract(
        contract: &Contract,
        folder: &Path,
        choice: Choice,
        options: Options,
        now: DateTime<Utc>,
    ) -> Result<Self> {
        Ok(Self::new(router(contract, folder, choice, &options)?, options, false, now))
    }
}

fn router(
    contract: &Contract,
    folder: &Path,
    Choice { data, server, at }: Choice,
    options: &Options,
) -> Result<Router> {
    let described = contract.described().map(|(_, table)| table.physical_name.clone()).collect();
    let chosen = match server {
        Some(name) => {
            let hint = || names::hint(name, contract.servers.iter().map(|server| server.name.as_str()));
            let found = contract.servers.iter().find(|server| server.name == name);
            std::slice::from_ref(
                found.ok_or_else(|| failure(format!("the contract has no server `{name}`: {}", hint())))?,
            )
        }
        None => &contract.servers[..],
    };
    let site = match data.map(parse_data).transpose()? {
        Some(SourceSpec::Database(spec)) => Ok(Site::Database(spec)),
        Some(files) => Ok(Site::Files(Place::at(root(&files)?))),
        None => site_of(chosen, folder),
    };
    let primary = TableLocator { site, described, listing: Arc::default() };
    let (folder, linked, servers) = (folder.to_owned(), contract.linked.clone(), contract.servers.clone());
    let (options, has_data) = (options.clone(), data.is_some());
    Ok(Box::new(move |wanted| {
        let is_primary = wanted.contract.is_none() && primary.described.contains(&wanted.name);
        // A version number applies only to the checked table. A time also applies to the tables that it refers to.
        let at = if is_primary || matches!(at, At::Time(_)) { at } else { At::Latest };
        let route = |home: &TableLocator, wanted: &TableRequest, is_sole: bool| match &home.site {
            Ok(Site::Database(spec)) => {
                Ok(Route::Database { spec: spec.clone(), home: None, name: wanted.name.clone(), at, is_primary })
            }
            _ => {
                let place = home.find(wanted, is_sole, &options)?;
                Ok(Route::Files(Place {
                    at: if is_primary || Format::with_log(&place.path).is_some() { at } else { At::Latest },
                    ..place
                }))
            }
        };
        let elsewhere = |servers: &[Server], folder: &Path| TableLocator {
            site: site_of(servers, folder),
            described: BTreeSet::new(),
            listing: Arc::default(),
        };
        let other =
            wanted.contract.as_ref().and_then(|file| Some(elsewhere(linked.get(file)?, folder.join(file).parent()?)));
        if let Some(other) = other.filter(|other| other.site.is_ok()) {
            // `--data` need not hold another contract's tables.
            let here = has_data.then(|| route(&primary, wanted, false)).filter(Result::is_ok);
            return here.into_iter().chain([route(&other, wanted, true)]).collect();
        }
        // A table that is only referred to may start with the name of the server that has it.
        let named = wanted.name.split_once('.').filter(|_| !is_primary).and_then(|(first, rest)| {
            let server = servers.iter().find(|server| names::fold(&server.name) == names::fold(first))?;
            Some(route(
                &elsewhere(std::slice::from_ref(server), &folder),
                &TableRequest { name: rest.to_owned(), ..wanted.clone() },
                false,
            ))
        });
        [route(&primary, wanted, is_primary)].into_iter().chain(named).collect()
    }))
}

impl TableLocator {
    /// The tables at a local path, to be read with the settings in `reading`.
    pub fn at(path: &Path, tables: Vec<String>, reading: ReadOptions) -> Self {
        Self {
            site: Ok(Site::Files(Place { reading, ..Place::at(path) })),
            described: tables.into_iter().collect(),
            listing: Arc::default(),
        }
    }

    /// Finds a table. If the path is a single table, only a checked (primary) table may match it under another name.
    pub fn find(&self, wanted: &TableRequest, is_primary: bool, options: &Options) -> Result<Place, SourceError> {
        let (Site::Files(place), name) = (self.site.clone()?, wanted.name.as_str()) else {
            return Err(SourceError::Unreadable("a database has no files".to_owned()));
        };
        let written = place.path.to_string_lossy();
        if PLACEHOLDERS.iter().any(|placeholder| written.contains(placeholder)) {
            let fill = |path: String, placeholder: &&str| {
                path.replace(&format!("${placeholder}"), name).replace(placeholder, name)
            };
            let path = PathBuf::from(PLACEHOLDERS.iter().fold(written.into_owned(), fill));
            let other_case = || find_table(path.parent()?, &table_name(&path)).ok().filter(|_| !exists(&path));
            return Ok(Place { path: other_case().unwrap_or_else(|| path.clone()), ..place });
        }
        let is_sole = is_primary && self.described.len() <= 1;
        let list = || (!is_one_table(&place.path, is_sole.then_some(name), options)).then(|| Listing::of(&place.path));
        let own = is_sole.then(list);
        if let Some(listing) = own.as_ref().unwrap_or_else(|| self.listing.get_or_init(list)) {
            let path =
                listing.as_ref().map_err(Clone::clone)?.table(name).or_else(|_| find_within(&place.path, name))?;
            return Ok(Place { path, format: None, ..place });
        }
        if is_sole || names::fold(&table_name(&place.path)) == names::fold(name) {
            return Ok(place);
        }
        // Look for sibling tables only if this file is one of the contract's. Otherwise it would never be read.
        let stem = names::fold(&table_name(&place.path));
        let beside = match is_primary && self.described.iter().all(|table| names::fold(table) != stem) {
            true => Err(SourceError::Unreadable(format!(
                "{} is one table, and is named after none of {}; name the folder that holds them, or give the file its table's name",
                place.path.display(),
                words::quoted(&self.described)
            ))),
            false => find_table(place.path.parent().unwrap_or(Path::new("")), name),
        };
        if beside.is_err() && Format::of_table(&place.path).is_ok_and(Format::has_sheets) {
            return Ok(Place {
                reading: ReadOptions { sheet: Some(name.to_owned()), ..place.reading.clone() },
                ..place
            });
        }
        Ok(Place { path: beside?, format: None, ..place })
    }
}

/// `sales.orders` is a table of that name, or `orders` in the folder `sales`.
fn find_within(folder: &Path, name: &str) -> Result<PathBuf, SourceError> {
    find_table(folder, name).or_else(|error| {
        let nested =
            name.split_once('.').and_then(|(schema, rest)| find_within(&find_schema(folder, schema).ok()?, rest).ok());
        nested.ok_or(error)
    })
}

/// The first local server, or else the first that can be read.
fn site_of(servers: &[Server], folder: &Path) -> Result<Site> {
    let located = || servers.iter().filter_map(|server| Some((server, server.path.as_ref()?)));
    let local = located().find(|(server, _)| server.kind == "local");
    let Some((server, path)) =
        local.or_else(|| located().find(|(_, url)| is_bucket(url) || EngineInfo::of_url(url).is_some()))
    else {
        return Err(SourceError::Unsupported(match servers.first() {
            Some(server) => format!(
                "the server `{}` is of type {}, which cannot be read; name the data with --data",
                server.name, server.kind
            ),
            None => "the contract has no `servers`; name the data with --data".to_owned(),
        }));
    };
    let file_engine =
        EngineInfo::all().find(|engine| engine.is_file() && server.format.as_deref() == Some(engine.schemes[0]));
    let path = match (local, file_engine) {
        (None, _) => crate::spec::with_usual_secret(parse(path, folder)?),
        (Some(_), engine) => {
            let path: PathBuf = folder.join(path.strip_prefix("file://").unwrap_or(path)).components().collect();
            engine
                .map_or_else(|| parse(&path.to_string_lossy(), Path::new("")), |engine| database_file(engine, &path))?
        }
    };
    let path = match path {
        SourceSpec::Database(spec) => return Ok(Site::Database(spec)),
        files => root(&files)?,
    };
    let named = |format: &String| {
        let known = words::listed(Format::all().iter().map(|format| format.name()));
        Format::named(format)
            .ok_or_else(|| SourceError::Unsupported(format!("the format `{format}` cannot be read; {known} can")))
    };
    Ok(Site::Files(Place {
        path,
        format: server.format.as_ref().map(named).transpose()?,
        reading: server.reading.clone(),
        ..Place::default()
    }))
}
