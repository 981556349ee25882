//! Where a command's tables are: at `--data`, or where the contract's `servers` say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use chrono::{DateTime, Utc};
use hallmark_contract::{Contract, Server};
use hallmark_measure::{Reading, Source, SourceError, Wanted, names};
use hallmark_scan::{
    At, Files, Format, Locator, Options, Place, find_schema, find_table, is_delta, is_one_table, table_name,
};

const PLACEHOLDERS: [&str; 3] = ["{object}", "{table}", "{model}"];

/// The tables of one contract.
#[derive(Clone)]
pub struct Home {
    /// A table, a folder of tables, or a path with a placeholder for a table's name.
    place: Result<Place, String>,
    /// The stored names of the tables that the contract describes.
    described: Vec<String>,
}

/// Files, with SQL where this build has it.
pub fn source(locator: Locator, options: Options, now: DateTime<Utc>) -> Box<dyn Source> {
    let files = Files::new(locator, options);
    #[cfg(feature = "sql")]
    return Box::new(hallmark_query::WithSql::new(files, now));
    #[cfg(not(feature = "sql"))]
    return (Box::new(files), now).0;
}

/// The path that `--data` names, which may be a `file://` URL.
pub fn path(text: &str) -> Result<PathBuf> {
    let path = match url::Url::parse(text).ok().filter(|_| text.contains("://")) {
        Some(url) if url.scheme() == "file" => {
            url.to_file_path().map_err(|()| anyhow!("write a file URL as file:///absolute/path"))?
        }
        Some(url) => bail!("{}:// is not supported: the data must be a file, a folder or a Delta table", url.scheme()),
        None => PathBuf::from(text),
    };
    if !path.exists() && !text.contains(['*', '?', '{']) {
        bail!("{} does not exist", path.display());
    }
    Ok(path)
}

/// Finds the tables of `contract`, whose file is in `folder`.
pub fn locator(
    contract: &Contract,
    folder: &Path,
    data: Option<&Path>,
    server: Option<&str>,
    at: At,
    options: &Options,
) -> Result<Locator> {
    let described = contract.described().map(|(_, table)| table.physical_name.clone()).collect();
    let chosen = match server {
        Some(name) => {
            let hint = || names::hint(name, contract.servers.iter().map(|server| server.name.as_str()));
            let found = contract.servers.iter().find(|server| server.name == name);
            std::slice::from_ref(found.ok_or_else(|| anyhow!("the contract has no server `{name}`: {}", hint()))?)
        }
        None => &contract.servers[..],
    };
    let own = Home { place: data.map_or_else(|| place_of(chosen, folder), |data| Ok(Place::at(data))), described };
    let linked_home = |(file, servers): (&String, &Vec<Server>)| {
        let place = place_of(servers, folder.join(file).parent().unwrap_or(folder));
        (file.clone(), Home { place, described: Vec::new() })
    };
    let linked: BTreeMap<_, _> =
        contract.linked.iter().map(linked_home).filter(|(_, home)| home.place.is_ok()).collect();
    let (options, has_data) = (options.clone(), data.is_some());
    Ok(Box::new(move |wanted| {
        let is_own = wanted.contract.is_none() && own.described.contains(&wanted.name);
        let place = match wanted.contract.as_ref().and_then(|file| linked.get(file)) {
            // `--data` need not hold another contract's tables.
            Some(other) if has_data => {
                own.find(wanted, false, &options).or_else(|_| other.find(wanted, true, &options))
            }
            Some(other) => other.find(wanted, true, &options),
            None => own.find(wanted, is_own, &options),
        }?;
        // A version number means nothing to a table that is only referred to, but a time does.
        let follows = is_own || (matches!(at, At::Time(_)) && is_delta(&place.path));
        Ok(Place { at: if follows { at } else { At::Latest }, ..place })
    }))
}

impl Home {
    /// A path that holds these tables.
    pub fn at(path: &Path, tables: Vec<String>) -> Self {
        Self { place: Ok(Place::at(path)), described: tables }
    }

    /// Finds a table. One that is not the home's own is never taken to be its only table.
    pub fn find(&self, wanted: &Wanted, is_own: bool, options: &Options) -> Result<Place, SourceError> {
        let (place, name) = (self.place.clone().map_err(SourceError::Unreadable)?, wanted.name.as_str());
        let written = place.path.to_string_lossy();
        if PLACEHOLDERS.iter().any(|placeholder| written.contains(placeholder)) {
            let fill = |path: String, placeholder: &&str| {
                path.replace(&format!("${placeholder}"), name).replace(placeholder, name)
            };
            let path = PathBuf::from(PLACEHOLDERS.iter().fold(written.into_owned(), fill));
            let respelled = || find_table(path.parent()?, &table_name(&path)).ok().filter(|_| !path.exists());
            return Ok(Place { path: respelled().unwrap_or_else(|| path.clone()), ..place });
        }
        let is_sole = is_own && self.described.len() <= 1;
        if !is_one_table(&place.path, is_sole.then_some(name), options) {
            return Ok(Place { path: find_within(&place.path, name)?, format: None, ..place });
        }
        if is_sole || names::fold(&table_name(&place.path)) == names::fold(name) {
            return Ok(place);
        }
        let beside = find_table(place.path.parent().unwrap_or(Path::new("")), name);
        if beside.is_err() && Format::of_table(&place.path) == Ok(Format::Workbook) {
            return Ok(Place { reading: Reading { sheet: Some(name.to_owned()), ..place.reading.clone() }, ..place });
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

fn place_of(servers: &[Server], folder: &Path) -> Result<Place, String> {
    let local =
        servers.iter().find_map(|server| Some((server, server.path.as_ref().filter(|_| server.kind == "local")?)));
    let Some((server, path)) = local else {
        return Err(match servers.first() {
            Some(server) => format!(
                "the server `{}` is of type {}, which cannot be read; name files with --data",
                server.name, server.kind
            ),
            None => "the contract has no `servers`; name the data with --data".to_owned(),
        });
    };
    let named = |format: &String| {
        Format::named(format)
            .ok_or_else(|| format!("the format `{format}` cannot be read; csv, jsonl, xlsx, parquet and delta can"))
    };
    let path = folder.join(path.strip_prefix("file://").unwrap_or(path)).components().collect();
    Ok(Place {
        path,
        format: server.format.as_ref().map(named).transpose()?,
        reading: server.reading.clone(),
        ..Place::default()
    })
}
