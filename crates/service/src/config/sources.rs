//! The `[sources]` settings: each source's URL, credentials and access rules.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Component, Path, PathBuf};

use hallmark_catalogs::{SQL_CATALOGS, SqlCatalog};
use hallmark_lineage::Name;
use hallmark_text::names;
use hallmark_warehouse::{ParseSource, SourceSpec};
use serde::Deserialize;
use toml::Spanned;
use url::Url;
use utoipa::ToSchema;

/// The default limit of concurrent runs on a remote source.
const REMOTE_RUNS: u16 = 2;
const WATCH_SECONDS: u32 = 15;
/// The default daily budget of a remote source, for the runs that changes start.
const REMOTE_WATCH_MINUTES: u32 = 60;
/// The same for an engine that bills by what it scans, where a minute may cost far more.
const BILLED_WATCH_MINUTES: u32 = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceConfig {
    pub name: String,
    /// As written in the settings. It contains no secret.
    pub url: String,
    /// The parsed URL, with the settings that name its credentials.
    pub spec: SourceSpec,
    /// The people and groups who may see its rows; everyone, if absent.
    pub readers: Option<Vec<String>>,
    /// The readers of each `schema` or `schema.table` that has its own.
    pub readers_of: BTreeMap<String, Vec<String>>,
    /// The people and groups who see its classified columns.
    pub unmasked: Vec<String>,
    /// Other prefixes (the part before the schema) that lineage events use for its tables.
    pub aliases: Vec<String>,
    /// Whether each of its tables is an origin: a dataset at which lineage may start.
    pub is_origin: bool,
    /// Whether it came from the command line and not from the file.
    pub is_from_command: bool,
    pub concurrent_runs: Option<NonZeroU16>,
    pub watch_seconds: Option<u32>,
    pub watch_minutes: Option<u32>,
    /// The connection that writes badges to its catalog, if it has opted in.
    pub writer: Option<SourceSpec>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    /// The path or URL of a folder, bucket or database, with no secret. A relative path starts at the server's folder.
    #[schema(value_type = String)]
    pub url: Spanned<String>,
    /// The groups and people who may see the source's rows; everyone, if left out.
    readers: Option<Vec<String>>,
    /// The readers of a schema or of one table, in the place of `readers`: `{ hr = ["people"], "sales.margins" = ["finance"] }`. The table's own list comes first.
    #[serde(default)]
    readers_of: BTreeMap<String, Vec<String>>,
    /// The groups and people, among those who may see rows, who see classified columns too; nobody, if left out.
    #[serde(default)]
    unmasked: Vec<String>,
    /// Other prefixes (the part before the schema) that lineage events use for the source's tables.
    #[serde(default)]
    aliases: Vec<String>,
    /// Whether each of the source's tables is an origin: a dataset at which lineage may start.
    #[serde(default)]
    origin: bool,
    /// The environment variable that holds the source's password, secret key or client secret.
    password_env: Option<String>,
    /// The file that holds it instead. A relative path starts at the server's folder.
    password_file: Option<String>,
    /// The environment variable that holds the passphrase of a private key for Snowflake.
    passphrase_env: Option<String>,
    /// The environment variable that holds the source's token.
    token_env: Option<String>,
    /// The file that holds it instead. A database's or a catalog's is read again for each request.
    token_file: Option<String>,
    /// Whether the cloud's metadata service may be asked for credentials.
    #[serde(default)]
    metadata: bool,
    /// The limit on concurrent runs and, separately, on gate checks and queries; 2 by default, except for a folder.
    #[schema(value_type = Option<u16>)]
    concurrent_runs: Option<NonZeroU16>,
    /// How often the server looks for changes to its tables; 0 means never. 15 by default, and 0 for Databricks, Snowflake and ClickHouse Cloud, which a look would keep running.
    watch_seconds: Option<u32>,
    /// The minutes in any 24 hours that the runs which changes start may take together. 60 by default, 5 for BigQuery, and no limit for a folder or a local database file.
    watch_minutes: Option<u32>,
    /// Whether badges are written to the source's catalog. For Databricks, PostgreSQL, Snowflake and BigQuery.
    #[serde(default)]
    write_back: bool,
    /// The user that writes badges, if it differs from the one that reads.
    write_user: Option<String>,
    /// The environment variable with the password or token for writing badges, if it differs from the one for reading.
    write_secret_env: Option<String>,
}

impl SourceConfig {
    /// A source that `hallmark serve --data` names.
    pub fn from_command(name: String, url: String, spec: SourceSpec) -> Self {
        let (readers, unmasked, aliases, is_origin, concurrent_runs, writer) = Default::default();
        Self {
            name,
            url,
            spec,
            readers,
            readers_of: BTreeMap::new(),
            unmasked,
            aliases,
            is_origin,
            is_from_command: true,
            concurrent_runs,
            watch_seconds: None,
            watch_minutes: None,
            writer,
        }
    }

    pub fn is_remote(&self) -> bool {
        self.spec.is_remote()
    }

    /// What is wrong with a local source's path, if anything.
    pub fn local_fault(&self) -> Option<&'static str> {
        match (&self.spec, self.spec.local_path()?) {
            (SourceSpec::Files(_), path) => (!path.is_dir()).then_some("not a folder"),
            (_, path) => (!path.is_file()).then_some("not a file"),
        }
    }

    /// Whether connecting to the source uses the server's secrets or identity.
    pub(crate) fn has_credentials(&self) -> bool {
        let mut spec = self.spec.clone();
        let Some(url) = spec.remote_url() else { return false };
        // A bucket's client signs with the keys in the environment, unless it is told not to.
        let is_public =
            url.query_pairs().filter(|(key, _)| key == "anonymous").last().is_some_and(|pair| pair.1 == "true");
        self.writer.is_some()
            || (self.spec.database().is_none() && !is_public)
            || parameter_names(url).any(|key| key == "sslkey" || key == "profile" || names_credential(&key))
    }

    pub(crate) fn catalog(&self) -> Option<&'static dyn SqlCatalog> {
        hallmark_catalogs::for_scheme(&self.spec.database()?.scheme)
    }

    /// The time between two looks for changes, or why there are none.
    pub(crate) fn watch_interval(&self) -> Result<chrono::TimeDelta, &'static str> {
        match self.watch_seconds {
            Some(0) => Err("watching is turned off for its source"),
            None if self.spec.database().is_some_and(|database| database.stops_when_idle) => {
                Err("looking for changes would keep its warehouse running")
            }
            seconds => Ok(chrono::TimeDelta::seconds(seconds.unwrap_or(WATCH_SECONDS).into())),
        }
    }

    /// How long the runs that changes start may take together, in any 24 hours.
    pub(crate) fn watch_budget(&self) -> Option<chrono::TimeDelta> {
        let is_billed = self.spec.database().is_some_and(|database| database.bills_by_scan);
        self.watch_minutes
            .or(is_billed.then_some(BILLED_WATCH_MINUTES))
            .or(self.is_remote().then_some(REMOTE_WATCH_MINUTES))
            .map(|minutes| chrono::TimeDelta::minutes(minutes.into()))
    }

    pub(crate) fn most_runs(&self) -> Option<usize> {
        self.concurrent_runs.map(NonZeroU16::get).or(self.is_remote().then_some(REMOTE_RUNS)).map(usize::from)
    }

    /// Every prefix (the part before the schema) that lineage events may use for this source's tables.
    pub(super) fn prefixes(&self) -> Vec<Name> {
        let locations: Vec<_> = match &self.spec {
            // A producer may report the path as written here, or with symlinks resolved.
            SourceSpec::Files(path) => {
                let mut plain = PathBuf::new();
                path.components()
                    .for_each(|part| if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) });
                [plain]
                    .into_iter()
                    .chain(path.canonicalize())
                    .map(|path| Name::new("file", &path.to_string_lossy()))
                    .collect()
            }
            SourceSpec::Bucket(_) => vec![Name::parse(&self.spec.to_string())],
            SourceSpec::Database(database) => {
                [&database.location].into_iter().chain(&database.aliases).map(|name| Name::parse(name)).collect()
            }
        };
        locations.into_iter().chain(self.aliases.iter().map(|alias| Name::of_place(alias))).collect()
    }
}

impl Entry {
    pub fn read(self, name: &str, home: &Path, parse: ParseSource) -> Result<SourceConfig, String> {
        let text = self.url.get_ref().trim();
        if text.is_empty() {
            return Err("a source's `url` is empty; write it as file:///data/lake".to_owned());
        }
        if Url::parse(text).is_ok_and(|url| url.has_host() && holds_secret(&url)) {
            return Err("a source's `url` holds no credentials: name them with `password_env`, `token_env`, `password_file`, `token_file` or `metadata` beside it".to_owned());
        }
        let home = std::path::absolute(home).map_err(|error| error.to_string())?;
        let mut spec = parse(text, &home)?;
        let in_home = |path: Option<String>| path.map(|path| home.join(path).to_string_lossy().into_owned());
        let metadata = self.metadata.then(|| "true".to_owned());
        for (key, value) in [
            ("password_env", self.password_env),
            ("password_file", in_home(self.password_file)),
            ("passphrase_env", self.passphrase_env),
            ("token_env", self.token_env),
            ("token_file", in_home(self.token_file)),
            ("metadata", metadata),
        ] {
            let Some(value) = value else { continue };
            spec.remote_url()
                .ok_or_else(|| format!("a folder needs no `{key}`"))?
                .query_pairs_mut()
                .append_pair(key, &value);
        }
        let mut source = SourceConfig {
            name: name.trim().to_owned(),
            url: self.url.into_inner(),
            spec,
            readers: self.readers.map(|readers| readers.iter().map(|reader| names::fold(reader)).collect()),
            readers_of: super::readers::read(self.readers_of)?,
            unmasked: self.unmasked.iter().map(|reader| names::fold(reader)).collect(),
            aliases: self.aliases,
            is_origin: self.origin,
            is_from_command: false,
            concurrent_runs: self.concurrent_runs,
            watch_seconds: self.watch_seconds,
            watch_minutes: self.watch_minutes,
            writer: None,
        };
        if self.write_back {
            let schemes: Vec<_> = SQL_CATALOGS.iter().map(|catalog| format!("{}://", catalog.scheme())).collect();
            source.catalog().ok_or_else(|| format!("`write_back` is for a source at {}", schemes.join(" or ")))?;
            source.writer = Some(writer(source.spec.clone(), self.write_user, self.write_secret_env)?);
        }
        Ok(source)
    }
}

/// The connection for write-back: the read connection, with another user or secret if given.
fn writer(mut spec: SourceSpec, user: Option<String>, secret_env: Option<String>) -> Result<SourceSpec, String> {
    let url = spec.remote_url().ok_or("a source's `url` names no host")?;
    if let Some(user) = user {
        url.set_username(&user).map_err(|()| "a source's `url` names no host")?;
    }
    if let Some(name) = secret_env {
        let kept = url.query().unwrap_or_default().split('&').filter(|pair| {
            !pair.is_empty()
                && !pair.starts_with("password_")
                && !pair.starts_with("token_")
                && !pair.starts_with("profile=")
        });
        url.set_query(Some(&kept.collect::<Vec<_>>().join("&")));
        url.query_pairs_mut().append_pair("password_env", &name);
    }
    Ok(spec)
}

/// The keys of the query string, and of the `;key=value` pairs that some engines put in the path.
fn parameter_names(url: &Url) -> impl Iterator<Item = String> {
    let in_path = url.path().split(';').skip(1).flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes()));
    in_path.chain(url.query_pairs()).map(|(key, _)| key.to_lowercase())
}

fn names_credential(key: &str) -> bool {
    matches!(key, "password" | "token" | "authorization" | "metadata" | "password_file" | "token_file")
        || key.ends_with("_env")
}

fn holds_secret(url: &Url) -> bool {
    url.password().is_some() || url.fragment().is_some() || parameter_names(url).any(|key| names_credential(&key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(url: &str) -> SourceConfig {
        SourceConfig::from_command("s".into(), url.into(), hallmark_sources::parse(url, Path::new("/")).unwrap())
    }

    #[test]
    fn dbts_name_for_databricks_has_no_port() {
        let prefixes = source("databricks://workspace.example:443/main?warehouse=w1").prefixes();
        assert!(prefixes.contains(&Name::parse("databricks://workspace.example/main")), "{prefixes:?}");
    }

    #[test]
    fn keys_in_the_environment_and_a_client_certificate_are_credentials() {
        let has = |url: &&str| source(url).has_credentials();
        let with = ["s3://b", "gs://b?anonymous=true&anonymous=false", "postgres://db/d?sslcert=c&sslkey=k"];
        assert!(with.iter().all(has));
        assert!(!["s3://b?anonymous=true", "postgres://db/d", "/lake"].iter().any(has));
    }
}
