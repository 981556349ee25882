//! The sources in `hallmark.toml`.

use std::num::NonZeroU16;
use std::path::{Component, Path, PathBuf};

use hallmark_lineage::Name;
use hallmark_measure::names;
use serde::Deserialize;
use toml::Spanned;
use url::Url;
use utoipa::ToSchema;

/// The scheme of each kind of database, and its usual port.
const DATABASES: [(&str, u16); 5] =
    [("postgres", 5432), ("postgresql", 5432), ("sc", 15002), ("databricks", 443), ("trino", 8080)];
const BUCKETS: [&str; 6] = ["s3", "s3a", "gs", "az", "abfs", "abfss"];
/// The runs at once on a source that is not a folder, unless it says otherwise.
const RUNS: u16 = 2;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SourceConfig {
    pub name: String,
    /// As the settings spell it. It holds no secret.
    pub url: String,
    /// What the warehouse is handed: a folder, or else the URL with the settings that name its credentials.
    pub folder: PathBuf,
    /// The people and groups who may see its rows; everyone, if absent.
    pub readers: Option<Vec<String>>,
    /// The people and groups who see its classified columns.
    pub unmasked: Vec<String>,
    /// What stands before the schema in the other names that lineage has for its tables.
    pub aliases: Vec<String>,
    /// Whether each of its tables is an origin.
    pub is_origin: bool,
    /// Whether the command line gave it, so that the file does not have it.
    pub is_from_command: bool,
    pub concurrent_runs: Option<NonZeroU16>,
    /// If badges are written back to it, what the warehouse is handed for that.
    pub writer: Option<PathBuf>,
}

/// Where a source can show a badge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Showcase {
    Tags,
    Comment,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    /// A folder, a bucket or a database. It holds no secret. A relative path starts at the server's folder.
    #[schema(value_type = String)]
    pub url: Spanned<String>,
    /// The groups and people who may see its rows; everyone, if left out.
    readers: Option<Vec<String>>,
    /// The groups and people, among those who may see rows, who see classified columns too; nobody, if left out.
    #[serde(default)]
    unmasked: Vec<String>,
    /// What stands before the schema in the other names that lineage has for its tables.
    #[serde(default)]
    aliases: Vec<String>,
    /// Whether each of its tables is an origin.
    #[serde(default)]
    origin: bool,
    /// The variable that holds its password.
    password_env: Option<String>,
    /// The variable that holds its token.
    token_env: Option<String>,
    /// Whether the cloud's metadata service may be asked for credentials.
    #[serde(default)]
    metadata: bool,
    /// The most runs on it at once, and also the most gates and queries; 2 by default, unless it is a folder.
    #[schema(value_type = Option<u16>)]
    concurrent_runs: Option<NonZeroU16>,
    /// Whether badges are written to its catalog. For Databricks and PostgreSQL.
    #[serde(default)]
    write_back: bool,
    /// The PostgreSQL role that writes them, if not the one that reads.
    write_user: Option<String>,
    /// The variable that holds the password or token for writing them, if not the one for reading.
    write_secret_env: Option<String>,
}

impl SourceConfig {
    /// Whether it is a database or a bucket.
    pub fn is_remote(&self) -> bool {
        remote(&self.url).is_some()
    }

    /// Whether the server's own secrets or identity are used on it.
    pub(crate) fn has_credentials(&self) -> bool {
        let Some(url) = remote(&self.url) else { return false };
        // A bucket's client signs with the keys in the environment, unless it is told not to.
        let is_public =
            url.query_pairs().filter(|(key, _)| key == "anonymous").last().is_some_and(|own| own.1 == "true");
        self.writer.is_some()
            || self.folder.as_os_str() != self.url.trim()
            || (BUCKETS.contains(&url.scheme()) && !is_public)
            || keys(&url).any(|key| key == "sslkey")
    }

    pub(crate) fn showcase(&self) -> Option<Showcase> {
        showcase(&self.url)
    }

    pub(crate) fn most_runs(&self) -> Option<usize> {
        self.concurrent_runs.map(NonZeroU16::get).or(self.is_remote().then_some(RUNS)).map(usize::from)
    }

    /// Whether all who may see this source's rows may see the other's.
    pub(crate) fn may_read(&self, other: &Self) -> bool {
        let is_among = |theirs: &Vec<String>| {
            self.readers.as_ref().is_some_and(|own| own.iter().all(|reader| theirs.contains(reader)))
        };
        other.readers.as_ref().is_none_or(is_among)
    }

    /// Where it is, without the settings in its URL: as messages spell that, and lineage.
    pub(crate) fn place(&self) -> String {
        let Some(url) = remote(&self.url) else {
            return self.folder.to_string_lossy().trim_end_matches('/').to_owned();
        };
        let (host, path) = (url.host_str().unwrap_or_default(), url.path().split(';').next().unwrap_or_default());
        let place = match DATABASES.iter().find(|(scheme, _)| *scheme == url.scheme()) {
            Some((scheme, port)) => {
                let catalog = path.split('/').nth(1).unwrap_or_default();
                format!(
                    "{}://{host}:{}/{catalog}",
                    scheme.replace("postgresql", "postgres"),
                    url.port().unwrap_or(*port)
                )
            }
            None => url[..url::Position::AfterPath].to_owned(),
        };
        place.trim_end_matches('/').to_owned()
    }

    /// What stands before the schema in the names that lineage has for its tables.
    pub(super) fn prefixes(&self) -> Vec<Name> {
        // A producer may have been given the path as it is written here, or have followed its links.
        let mut tidy = PathBuf::new();
        self.folder
            .components()
            .for_each(|part| if part == Component::ParentDir { _ = tidy.pop() } else { tidy.push(part) });
        let folders =
            [tidy].into_iter().chain(self.folder.canonicalize()).map(|path| Name::new("file", &path.to_string_lossy()));
        let own: Vec<_> = if self.is_remote() { vec![Name::parse(&self.place())] } else { folders.collect() };
        // dbt names Databricks without its port, and OpenLineage's own name for it is `unitycatalog`.
        let place = self.place().replacen(":443/", "/", 1);
        let unity = place
            .strip_prefix("databricks://")
            .into_iter()
            .flat_map(|place| ["databricks", "unitycatalog"].map(|scheme| Name::parse(&format!("{scheme}://{place}"))));
        own.into_iter().chain(unity).chain(self.aliases.iter().map(|alias| Name::of_place(alias))).collect()
    }
}

impl Entry {
    pub fn read(self, name: &str, home: &Path) -> Result<SourceConfig, String> {
        let text = self.url.get_ref().trim();
        let (write_user, write_secret) = (self.write_user, self.write_secret_env);
        let metadata = self.metadata.then(|| "true".to_owned());
        let settings = [("password_env", self.password_env), ("token_env", self.token_env), ("metadata", metadata)];
        let mut settings = settings.into_iter().filter_map(|(key, value)| Some((key, value?))).peekable();
        let folder = match (remote(text), settings.peek()) {
            (Some(url), _) if holds_secret(&url) => {
                return Err("a source's `url` holds no credentials: name them with `password_env`, `token_env` or `metadata` beside it".to_owned());
            }
            (Some(_), None) => text.into(),
            (Some(mut url), _) => url.query_pairs_mut().extend_pairs(settings).finish().as_str().into(),
            (None, Some((key, _))) if !text.contains("://") || text.starts_with("file:") => {
                return Err(format!("a folder needs no `{key}`"));
            }
            (None, _) => folder(text, home)?,
        };
        let writer = match showcase(text) {
            _ if !self.write_back => None,
            Some(_) => Some(writer(&folder, write_user, write_secret)?),
            None => return Err("`write_back` is for a source at databricks:// or postgres://".to_owned()),
        };
        Ok(SourceConfig {
            writer,
            name: name.trim().to_owned(),
            url: self.url.into_inner(),
            folder,
            readers: self.readers.map(|readers| readers.iter().map(|reader| names::fold(reader)).collect()),
            unmasked: self.unmasked.iter().map(|reader| names::fold(reader)).collect(),
            aliases: self.aliases,
            is_origin: self.origin,
            is_from_command: false,
            concurrent_runs: self.concurrent_runs,
        })
    }
}

fn remote(text: &str) -> Option<Url> {
    let is_known =
        |url: &Url| BUCKETS.contains(&url.scheme()) || DATABASES.iter().any(|(scheme, _)| *scheme == url.scheme());
    text.contains("://").then(|| Url::parse(text.trim()).ok()).flatten().filter(is_known)
}

fn showcase(url: &str) -> Option<Showcase> {
    match remote(url)?.scheme() {
        "databricks" => Some(Showcase::Tags),
        "postgres" | "postgresql" => Some(Showcase::Comment),
        _ => None,
    }
}

/// The reader's URL, with another user or secret if those are given.
fn writer(reader: &Path, user: Option<String>, secret_env: Option<String>) -> Result<PathBuf, String> {
    let mut url = Url::parse(&reader.to_string_lossy()).map_err(|error| error.to_string())?;
    if let Some(user) = user {
        url.set_username(&user).map_err(|()| "a source's `url` names no host")?;
    }
    if let Some(name) = secret_env {
        let kept =
            url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty() && !pair.contains("_env="));
        url.set_query(Some(&kept.collect::<Vec<_>>().join("&")));
        url.query_pairs_mut().append_pair("password_env", &name);
    }
    Ok(url.as_str().into())
}

/// The names of its parameters.
fn keys(url: &Url) -> impl Iterator<Item = String> {
    let listed = url.path().split(';').skip(1).flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes()));
    listed.chain(url.query_pairs()).map(|(key, _)| key.to_lowercase())
}

fn holds_secret(url: &Url) -> bool {
    let is_secret =
        |key: &str| matches!(key, "password" | "token" | "authorization" | "metadata") || key.ends_with("_env");
    url.password().is_some() || url.fragment().is_some() || keys(url).any(|key| is_secret(&key))
}

/// A `file://` URL, or a path, which starts at the server's folder.
fn folder(text: &str, home: &Path) -> Result<PathBuf, String> {
    if text.is_empty() {
        return Err("a source's `url` is empty; write it as file:///data/lake".to_owned());
    }
    // In a URL these two would end the path, and the source would be some folder above the one that was meant.
    let escaped = text.replace('#', "%23").replace('?', "%3F");
    match Url::parse(&escaped).ok().filter(|_| text.contains(":/")) {
        Some(url) if url.scheme() == "file" => {
            url.to_file_path().map_err(|()| "a file URL has three slashes: file:///data/lake".to_owned())
        }
        Some(url) => Err(format!(
            "{}:// is not supported: a source is a folder, or at s3://, az://, gs://, postgres://, sc://, databricks:// or trino://",
            url.scheme()
        )),
        None if text.contains("://") => {
            Err("a source's `url` is malformed; write it as postgres://user@host:5432/database".to_owned())
        }
        None => std::path::absolute(home.join(text)).map_err(|error| error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dbts_name_for_databricks_has_no_port() {
        let url = "databricks://workspace.example:443/main?warehouse=w1";
        let prefixes = SourceConfig { url: url.into(), folder: url.into(), ..Default::default() }.prefixes();
        assert!(prefixes.contains(&Name::parse("databricks://workspace.example/main")), "{prefixes:?}");
    }

    #[test]
    fn keys_in_the_environment_and_a_client_certificate_are_credentials() {
        let has = |url: &&str| {
            SourceConfig { url: (*url).into(), folder: url.into(), ..Default::default() }.has_credentials()
        };
        let with = ["s3://b", "gs://b?anonymous=true&anonymous=false", "postgres://db/d?sslcert=c&SSLKEY=k"];
        assert!(with.iter().all(has));
        assert!(!["s3://b?anonymous=true", "postgres://db/d", "/lake"].iter().any(has));
    }
}
