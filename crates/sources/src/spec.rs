//! Parsing a path or a URL into a [`SourceSpec`], and opening what it names.

use std::path::{Path, PathBuf};

use hallmark_measure::SourceError;
use hallmark_pushdown::{Address, Database, EngineInfo, Options};
use hallmark_scan::{Format, check_bucket, exists, is_bucket, mount};
use hallmark_warehouse::DatabaseSpec;
use url::Url;

use crate::{Result, SourceSpec, failure};

/// A relative path starts at `base`. No error quotes the text, which may hold a password.
pub fn parse(text: &str, base: &Path) -> Result<SourceSpec> {
    let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_alphanumeric() || "+-_:".contains(c));
    let Some((scheme, rest)) = text.trim().split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else {
        return local(base.join(text.strip_prefix("file:").filter(|path| path.starts_with('/')).unwrap_or(text)));
    };
    match EngineInfo::of_url(text) {
        Some(engine) if engine.is_file() && !rest.starts_with('/') => database_file(engine, &base.join(rest)),
        Some(_) => database(text),
        None if is_bucket(text) => {
            let url = Url::parse(&text.trim().replace('#', "%23"));
            url.map(SourceSpec::Bucket)
                .map_err(|_| failure("write a bucket's URL as s3://bucket/folder, with no secret in it"))
        }
        None if scheme == "file" => {
            // Unescaped, `#` and `?` would end the URL's path early, at a folder above the intended one.
            let url = Url::parse(&text.replace('#', "%23").replace('?', "%3F")).ok();
            let path = url.and_then(|url| url.to_file_path().ok());
            local(path.ok_or_else(|| failure("a file URL has three slashes: file:///absolute/path"))?)
        }
        None => Err(SourceError::Unsupported(format!("{scheme}:// is not supported: the data must be {}", kinds()))),
    }
}

/// Parses `--data`, and refuses a path that is not there.
pub fn parse_data(text: &str) -> Result<SourceSpec> {
    let spec = with_usual_secret(parse(text, Path::new(""))?);
    let path = match &spec {
        SourceSpec::Database(DatabaseSpec { file: None, .. }) => return Ok(spec),
        SourceSpec::Database(DatabaseSpec { file: Some(file), .. }) => file.clone(),
        files => root(files)?,
    };
    if !exists(&path) && !spec.is_remote() && may_hold_password(text) && !is_pattern_in_a_folder(&path) {
        return Err(failure(format!(
            "that is no file, and is not repeated here since it may hold a password: the data must be {}",
            kinds()
        )));
    }
    if !exists(&path) && !path.to_string_lossy().contains(['*', '?', '{']) {
        check_bucket(&path)?;
        return Err(SourceError::NotFound(format!("{} does not exist", path.display())));
    }
    Ok(spec)
}

/// Like [`parse_data`], but sends no request to a bucket.
pub fn parse_unchecked(text: &str) -> Result<SourceSpec> {
    if is_bucket(text) { parse(text, Path::new("")).map(with_usual_secret) } else { parse_data(text) }
}

/// On the command line, a catalog's secret may be in its usual variable. A server's source must name its own.
pub(crate) fn with_usual_secret(mut spec: SourceSpec) -> SourceSpec {
    if let SourceSpec::Bucket(url) = &mut spec
        && !url
            .query_pairs()
            .any(|(key, _)| key.ends_with("_env") || key == "password_file" || key == "token_file" || key == "sigv4")
    {
        let usual = Format::usual_secrets(url.scheme()).iter().find(|(_, name)| std::env::var_os(name).is_some());
        usual.into_iter().for_each(|(key, name)| _ = url.query_pairs_mut().append_pair(key, name));
    }
    spec
}

/// Checks that the environment has the credentials which a source names. It sends no request.
pub fn check_credentials(spec: &SourceSpec) -> Result<()> {
    match spec {
        SourceSpec::Database(database) => Address::parse(database.url.as_str())?.has_secret(),
        files => root(files).map(drop),
    }
}

/// Whether a local source is a database, or a folder that is not itself one table.
pub fn holds_tables(spec: &SourceSpec) -> bool {
    match spec {
        SourceSpec::Files(path) => path.is_dir() && Format::with_log(path).is_none(),
        other => other.local_path().is_some_and(Path::is_file),
    }
}

/// The path by which `hallmark-scan` reads a source that has files.
pub(crate) fn root(spec: &SourceSpec) -> Result<PathBuf> {
    match spec {
        SourceSpec::Files(path) => Ok(path.clone()),
        SourceSpec::Bucket(url) => mount(url.as_str()),
        SourceSpec::Database(_) => Err(SourceError::Unsupported("a database has no files".to_owned())),
    }
}

/// Connects to a database. From then on, a signal cancels the running query before it ends this process.
pub(crate) fn connect(spec: &DatabaseSpec, options: Options) -> Result<Database> {
    crate::signals::cancel_on_signal();
    Database::connect(Address::parse(spec.url.as_str())?, options)
}

pub(crate) fn database_file(engine: &EngineInfo, path: &Path) -> Result<SourceSpec> {
    let url = Url::from_file_path(std::path::absolute(path).map_err(failure)?);
    database(&format!("{}://{}", engine.schemes[0], url.map_err(|()| failure("this path has no URL"))?.path()))
}

fn local(path: PathBuf) -> Result<SourceSpec> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    // Hive calls a schema's folder `sales.db`.
    match EngineInfo::all().find(|engine| engine.file_extensions.contains(&extension.as_str()) && !path.is_dir()) {
        Some(engine) => database_file(engine, &path),
        None => Ok(SourceSpec::Files(path)),
    }
}

fn database(text: &str) -> Result<SourceSpec> {
    let (address, url) = (Address::parse(text)?, Url::parse(text.trim()).map_err(failure)?);
    let (engine, host) = (address.engine(), url.host_str().unwrap_or_default());
    let catalog = url.path().split(';').next().and_then(|path| path.split('/').nth(1)).unwrap_or_default();
    // Where a database is what others call a schema, it is a part of a table's name.
    let catalog = if address.catalog.as_ref().is_none_or(|catalog| *catalog == address.host) { "" } else { catalog };
    let at = |scheme: &str, port: &str| format!("{scheme}://{host}{port}/{catalog}").trim_end_matches('/').to_owned();
    let port = format!(":{}", url.port().unwrap_or(engine.default_port));
    let unusual_port = if url.port().is_none_or(|port| port == engine.default_port) { "" } else { &port };
    Ok(SourceSpec::Database(DatabaseSpec {
        scheme: engine.schemes[0].to_owned(),
        location: if engine.is_file() { address.to_string() } else { at(engine.schemes[0], &port) },
        aliases: engine.lineage_schemes.iter().map(|scheme| at(scheme, unusual_port)).collect(),
        date_of: engine.date_of.to_owned(),
        sql_dialect: engine.sql_dialect.to_owned(),
        stops_when_idle: (engine.stops_when_idle)(&address),
        bills_by_scan: engine.bills_by_scan,
        file: address.file,
        url,
    }))
}

fn kinds() -> String {
    let schemes: Vec<_> = EngineInfo::all().map(|engine| format!("{}://", engine.schemes[0])).collect();
    format!("a file or a folder, or at s3://, az://, gs://, iceberg://, glue://, {}", schemes.join(", "))
}

/// Whether a path has a wildcard or a placeholder, either at its start or after an existing folder.
fn is_pattern_in_a_folder(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let Some((start, _)) = text.split_once(['*', '?', '{']) else { return false };
    start.is_empty() || start.rfind('/').is_some_and(|end| Path::new(&start[..=end]).is_dir())
}

/// Whether the text looks like a connection string with a password, or like such a URL without its scheme.
fn may_hold_password(text: &str) -> bool {
    let (text, is_absolute) = (text.to_lowercase().replace(' ', ""), Path::new(text).is_absolute());
    let has_user = text.split_once('@').is_some_and(|(before, _)| before.contains(':') && !before.starts_with("file:"));
    text.contains("password=") || text.contains("pwd=") || (has_user && !is_absolute)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn database(text: &str) -> DatabaseSpec {
        parse(text, Path::new("/data")).unwrap().database().unwrap().clone()
    }

    #[test]
    fn dbts_name_for_databricks_has_no_port() {
        let aliases = database("databricks://workspace.example:443/main?warehouse=w1").aliases;
        assert_eq!(aliases, ["databricks://workspace.example/main", "unitycatalog://workspace.example/main"]);
    }

    #[test]
    fn a_database_file_is_known_by_its_extension_or_its_scheme() {
        for text in ["a #1.db", "sqlite://a #1.db", "sqlite:///data/a%20%231.db", "file:///data/a #1.db"] {
            assert_eq!(database(text).file.unwrap(), Path::new("/data/a #1.db"), "{text}");
        }
    }

    #[test]
    fn a_spec_prints_without_its_password() {
        let spec = parse("postgresql://ana:hunter2@db/shop?sslmode=require", Path::new("")).unwrap();
        assert_eq!(format!("{spec} {spec:?}"), "postgres://db:5432/shop postgres://db:5432/shop");
    }
}
