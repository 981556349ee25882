//! Reads and validates `hallmark.toml`.

mod assistant;
mod catalogs;
mod channels;
mod edit;
mod environment;
mod oidc;
mod policies;
mod readers;
mod sources;
mod store;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use assistant::Assistant;
pub use catalogs::CatalogConfig;
pub use channels::{Smtp, Tls, Webhook, WebhookKind};
use chrono::{NaiveDate, TimeDelta};
use chrono_tz::Tz;
pub(crate) use edit::Document;
pub(crate) use environment::variable_for;
use hallmark_governance::Fqn;
use hallmark_lineage::{Naming, SourceNames};
use hallmark_measure::{Limits, spelling};
use hallmark_text::{encoding, names};
use hallmark_warehouse::ParseSource;
pub use oidc::Oidc;
pub(crate) use policies::amended;
pub use policies::{Definition, Policies};
use serde::Deserialize;
pub use sources::SourceConfig;
pub use store::StoreConfig;
use toml::Spanned;
use utoipa::{PartialSchema, ToSchema};

/// Seven years, which is as long as most audits look back.
const HISTORY_DAYS: u16 = 2557;
/// Anomaly rules compare with the year before.
const LEAST_HISTORY_DAYS: u16 = 400;
const LEASE_SECONDS: NonZeroU16 = NonZeroU16::new(30).unwrap();

#[derive(Debug, Clone)]
pub struct Config {
    pub sources: Vec<SourceConfig>,
    /// The folders in which an admin may add a source in the portal.
    pub source_folders: Vec<PathBuf>,
    /// The folder in which certified snapshots are kept.
    pub archive: PathBuf,
    pub policies: Policies,
    pub smtp: Option<Smtp>,
    pub webhooks: BTreeMap<String, Webhook>,
    /// How long a notice waits, to be batched with others of its topic.
    pub gather: TimeDelta,
    /// How long runs and notices are kept.
    pub history: TimeDelta,
    /// The portal's address, for mail.
    pub public_url: Option<String>,
    pub holidays: Arc<[NaiveDate]>,
    /// The time zone of review and expiry dates.
    pub time_zone: Tz,
    /// Whether badges need no sign-in.
    pub public_badges: bool,
    pub limits: Limits,
    /// The PostgreSQL store; `None` for SQLite.
    pub store: Option<StoreConfig>,
    /// How long a server on a shared store may be silent before its work is taken over.
    pub lease_seconds: NonZeroU16,
    pub assistant: Option<Assistant>,
    pub oidc: Option<Oidc>,
    pub catalogs: BTreeMap<String, CatalogConfig>,
    /// The files of the certificate and its key, if the server speaks TLS itself.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// `None` if the sources were not read.
    parse_source: Option<ParseSource>,
}

/// The file's format. The settings reference is generated from these doc comments.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct File {
    /// The time zone of review and expiry dates. UTC by default.
    #[serde(alias = "timezone")]
    #[schema(value_type = Option<String>)]
    time_zone: Option<Spanned<String>>,
    /// The dates that are not business days.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    holidays: Vec<Spanned<toml::Value>>,
    /// The portal's address, for mail, embed codes, catalogs and the identity provider.
    public_url: Option<String>,
    /// Whether badges need no sign-in.
    #[serde(default)]
    public_badges: bool,
    /// The policy of a table if neither the table nor its domain has one. `review` by default.
    #[schema(value_type = Option<String>)]
    default_policy: Option<Spanned<String>>,
    /// Whether an owner may approve their own request under `review`. True by default.
    owner_alone: Option<bool>,
    /// How long a notice waits before it is sent, to be batched with others of its topic. 10 by default.
    gather_seconds: Option<u16>,
    /// How long runs and notices are kept: 400 or more, and 2,557 (seven years) by default. See [Audits](../guides/audit.md#how-long-is-history-kept).
    #[schema(value_type = Option<u16>)]
    history_days: Option<Spanned<u16>>,
    /// The PostgreSQL database for the server's state, as `postgres://user@host/database`. SQLite is used by default.
    #[schema(value_type = Option<String>)]
    store: Option<Spanned<String>>,
    /// The environment variable that holds the store's password.
    store_password_env: Option<String>,
    /// How long a server on a shared store may be silent before its work is taken over. 30 by default.
    #[schema(value_type = Option<u16>)]
    lease_seconds: Option<NonZeroU16>,
    /// The folders in which an admin may add a source in the portal. If the server's folder is named `.hallmark`, the
    /// default is its parent, unless that is the user's home folder or above it. Otherwise there are none.
    source_folders: Option<Vec<String>>,
    /// The folder for the snapshots that a policy with `keep_snapshot` copies. `archive` in the server's folder by default.
    archive: Option<String>,
    /// The file with the certificate chain, in PEM, if the server is to speak TLS itself. See [Deploying](../guides/deploy.md#tls).
    #[schema(value_type = Option<String>)]
    tls_certificate: Option<Spanned<String>>,
    /// The file with that certificate's private key, in PEM.
    #[schema(value_type = Option<String>)]
    tls_key: Option<Spanned<String>>,
    /// The places whose tables the server lists and measures. See [Databases and buckets](../sources/README.md).
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, sources::Entry>)]
    sources: BTreeMap<Spanned<String>, sources::Entry>,
    /// What approval requires. Omitted terms come from `based_on`. See [Policies](../concepts/policies.md) for that key, `domains`, `owner`, `review_date` and `changes`.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, hallmark_governance::Policy>)]
    policies: BTreeMap<Spanned<String>, toml::Table>,
    /// Where mail is sent. See [Notices](../guides/notices.md#mail-and-webhooks).
    #[schema(value_type = Option<Smtp>)]
    smtp: Option<Spanned<Smtp>>,
    /// Where notices are posted. See [Notices](../guides/notices.md#mail-and-webhooks).
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Webhook>)]
    webhooks: BTreeMap<Spanned<String>, Webhook>,
    /// The catalogs and dashboard tools that show badges. See [Catalogs and dashboards](../guides/catalogs.md).
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, CatalogConfig>)]
    catalogs: BTreeMap<Spanned<String>, CatalogConfig>,
    /// The language model that answers questions. See [Assistants](../guides/assistants.md).
    #[schema(value_type = Option<Assistant>)]
    assistant: Option<Spanned<Assistant>>,
    /// The identity provider. See [Single sign-on](../guides/sign-in.md).
    #[schema(value_type = Option<Oidc>)]
    oidc: Option<Spanned<Oidc>>,
    /// The resource limits for reading and measuring. On the command line, `--limit NAME=VALUE` sets the same limits.
    #[serde(default)]
    limits: Limits,
}

/// A byte offset in the file, and the error message for it.
type Fault = (usize, String);

impl Config {
    pub(crate) const FILE: &str = "hallmark.toml";

    /// Reads `hallmark.toml` in `home`. A missing file gives the defaults.
    pub fn load(home: &Path, parse_source: ParseSource) -> Result<Self, String> {
        Self::read(home, Some(parse_source))
    }

    /// The PostgreSQL store that `home` is configured to use, if any.
    pub(crate) fn store_in(home: &Path) -> Result<Option<StoreConfig>, String> {
        Ok(Self::read(home, None)?.store)
    }

    fn read(home: &Path, parse_source: Option<ParseSource>) -> Result<Self, String> {
        Self::with_environment(&Self::text(home)?, home, parse_source)
            .map_err(|(place, message)| format!("{place}: {message}"))
    }

    /// An error comes with its place: a line of the file, or environment variables.
    fn with_environment(text: &str, home: &Path, parse_source: Option<ParseSource>) -> Result<Self, (String, String)> {
        let in_file = |(offset, message): Fault| {
            let before = &text[..text.floor_char_boundary(offset)];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            (format!("{}:{}:{column}", home.join(Self::FILE).display(), before.matches('\n').count() + 1), message)
        };
        let (variables, alone) = (environment::variables(), || Self::parse(text, home, parse_source));
        if variables.is_empty() {
            return alone().map_err(in_file);
        }
        let (place, message) = match environment::laid_over(text, &variables) {
            Ok(whole) => match Self::parse(&whole, home, parse_source) {
                Ok(config) => return Ok(config),
                Err((offset, message)) => (environment::blamed(&whole, offset, &variables), message),
            },
            Err(message) => ("the environment".to_owned(), message),
        };
        Err(alone().err().filter(|(_, same)| *same == message).map_or((place, message), in_file))
    }

    /// The JSON Schema of the file, with referenced schemas under `components.schemas`.
    pub fn schema() -> serde_json::Value {
        let (mut others, mut schema) = (Vec::new(), serde_json::json!(File::schema()));
        File::schemas(&mut others);
        schema["components"] = serde_json::json!({"schemas": BTreeMap::from_iter(others)});
        schema
    }

    pub fn source(&self, name: &str) -> Option<&SourceConfig> {
        self.sources.iter().find(|source| names::fold(&source.name) == names::fold(name))
    }

    /// The names of the webhooks that a table's incidents may call.
    pub fn reprocessing_hooks(&self) -> Vec<String> {
        self.webhooks.iter().filter(|(_, hook)| hook.reprocessing().is_some()).map(|(name, _)| name.clone()).collect()
    }

    /// Checks that the environment has each secret which the settings name.
    pub fn check_secrets(&self) -> Result<(), String> {
        self.smtp.iter().try_for_each(|smtp| smtp.login().map(drop)).map_err(|cause| format!("in `smtp`: {cause}"))?;
        self.assistant
            .iter()
            .try_for_each(|model| model.token().map(drop))
            .map_err(|cause| format!("in `assistant`: {cause}"))?;
        self.oidc.iter().try_for_each(|oidc| oidc.secret().map(drop)).map_err(|cause| format!("in `oidc`: {cause}"))?;
        for (name, catalog) in &self.catalogs {
            catalog.login().map_err(|cause| format!("in the catalog `{name}`: {cause}"))?;
        }
        let check = |(name, hook): (&String, &Webhook)| {
            hook.check_secrets().map_err(|cause| format!("in the webhook `{name}`: {cause}"))
        };
        self.webhooks.iter().try_for_each(check)
    }

    pub(crate) fn text(home: &Path) -> Result<String, String> {
        let path = home.join(Self::FILE);
        let text = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
            read => read.map_err(|error| error.to_string()).and_then(|bytes| encoding::decode_lines(&bytes)),
        };
        text.map_err(|cause| format!("{} cannot be read: {cause}", path.display()))
    }

    /// A copy of these settings, with the sources and policies parsed from `text`.
    pub(crate) fn reread(&self, text: &str, home: &Path) -> Result<Self, String> {
        let Self { sources, policies, .. } =
            Self::with_environment(text, home, self.parse_source).map_err(|(_, cause)| cause)?;
        let mut config = Self { sources, policies, ..self.clone() };
        self.sources
            .iter()
            .filter(|source| source.is_from_command)
            .try_for_each(|source| config.add_source(source.clone()))?;
        Ok(config)
    }

    /// The address of a page of the portal, if `public_url` is set.
    pub(crate) fn page(&self, path: &str) -> Option<String> {
        self.public_url.as_ref().map(|site| format!("{}{path}", site.trim_end_matches('/')))
    }

    pub(crate) fn naming(&self) -> Naming {
        let names = |source: &SourceConfig| SourceNames {
            name: source.name.clone(),
            prefixes: source.prefixes(),
            is_origin: source.is_origin,
        };
        Naming(self.sources.iter().map(names).collect())
    }

    pub(crate) fn readers(&self, fqn: &Fqn) -> Option<&[String]> {
        self.source(&fqn.source)?.readers_of_table(fqn)
    }

    pub(crate) fn unmasked(&self, fqn: &Fqn) -> &[String] {
        self.source(&fqn.source).map_or(&[], |source| &source.unmasked)
    }

    /// Replaces each source's location in a message with its name, since server paths mean nothing to users.
    pub(crate) fn without_paths(&self, message: &str) -> String {
        let named =
            self.sources.iter().filter(|source| source.spec.local_path().is_none_or(|path| path.parent().is_some()));
        named.fold(message.to_owned(), |message, source| message.replace(&source.spec.to_string(), &source.name))
    }

    pub fn add_source(&mut self, source: SourceConfig) -> Result<(), String> {
        if source.name.trim().is_empty() || self.source(&source.name).is_some() {
            return Err(format!("the source `{}` needs a name of its own, whatever the letter case", source.name));
        }
        self.sources.push(source);
        Ok(())
    }

    fn parse(text: &str, home: &Path, parse_source: Option<ParseSource>) -> Result<Self, Fault> {
        let file: File = toml::from_str(text)
            .map_err(|error| (error.span().map_or(0, |span| span.start), with_hint(error.message())))?;
        let zone = |name: Spanned<String>| {
            let fault = || {
                (name.span().start, format!("`{}` is not a time zone; name it as `Europe/Berlin` is", name.get_ref()))
            };
            Tz::from_str_insensitive(name.get_ref().trim()).map_err(|_| fault())
        };
        let holiday = |day: Spanned<toml::Value>| {
            let fault = (day.span().start, "write a holiday as 2026-12-25".to_owned());
            policies::json(day.into_inner()).as_str().and_then(|text| spelling::date(text, None)).ok_or(fault)
        };
        let of_smtp = file.smtp.iter().filter_map(|smtp| Some((smtp.span().start, smtp.get_ref().fault()?.to_owned())));
        let of_hooks = file.webhooks.iter().filter_map(|(name, hook)| Some((name.span().start, hook.fault()?)));
        let of_assistant = file.assistant.iter().filter_map(|llm| Some((llm.span().start, llm.get_ref().fault()?)));
        let of_oidc = file
            .oidc
            .iter()
            .filter_map(|oidc| Some((oidc.span().start, oidc.get_ref().fault(file.public_url.as_deref())?.to_owned())));
        if let Some(fault) = of_smtp.chain(of_hooks).chain(of_assistant).chain(of_oidc).next() {
            return Err(fault);
        }
        let store = |url: Spanned<String>| {
            StoreConfig::new(url.get_ref(), file.store_password_env).map_err(|message| (url.span().start, message))
        };
        let catalog = |(name, entry): (Spanned<String>, CatalogConfig)| {
            let entry = entry.completed(name.get_ref(), home).map_err(|message| (name.span().start, message))?;
            Ok((names::fold(name.get_ref()), entry))
        };
        let tls = match (file.tls_certificate, file.tls_key) {
            (Some(certificate), Some(key)) => Some((home.join(certificate.get_ref()), home.join(key.get_ref()))),
            (Some(alone), None) | (None, Some(alone)) => {
                return Err((alone.span().start, "`tls_certificate` and `tls_key` go together".to_owned()));
            }
            (None, None) => None,
        };
        let mut config = Self {
            sources: Vec::new(),
            catalogs: file.catalogs.into_iter().map(catalog).collect::<Result<_, Fault>>()?,
            tls,
            source_folders: match file.source_folders {
                Some(folders) => folders.iter().map(|folder| home.join(folder)).collect(),
                None => project_folder(home).into_iter().collect(),
            },
            archive: home.join(file.archive.as_deref().unwrap_or("archive")),
            policies: Policies::read(file.policies, file.default_policy, file.owner_alone)?,
            smtp: file.smtp.map(Spanned::into_inner),
            webhooks: file.webhooks.into_iter().map(|(name, hook)| (names::fold(name.get_ref()), hook)).collect(),
            gather: TimeDelta::seconds(file.gather_seconds.unwrap_or(10).into()),
            history: match file.history_days {
                Some(days) if *days.get_ref() < LEAST_HISTORY_DAYS => {
                    return Err((
                        days.span().start,
                        "`history_days` is 400 or more, since anomaly rules compare with the year before".to_owned(),
                    ));
                }
                days => TimeDelta::days(days.map_or(HISTORY_DAYS, Spanned::into_inner).into()),
            },
            public_url: file.public_url,
            holidays: file.holidays.into_iter().map(holiday).collect::<Result<_, _>>()?,
            time_zone: file.time_zone.map_or(Ok(Tz::UTC), zone)?,
            public_badges: file.public_badges,
            limits: file.limits,
            store: file.store.map(store).transpose()?,
            lease_seconds: file.lease_seconds.unwrap_or(LEASE_SECONDS),
            assistant: file.assistant.map(Spanned::into_inner),
            oidc: file.oidc.map(Spanned::into_inner),
            parse_source,
        };
        let Some(parse_source) = parse_source else { return Ok(config) };
        for (name, entry) in file.sources {
            let start = entry.url.span().start;
            let source = entry.read(name.get_ref(), home, parse_source).map_err(|message| (start, message))?;
            config.add_source(source).map_err(|message| (name.span().start, message))?;
        }
        Ok(config)
    }
}

fn variable(name: &str) -> Result<String, String> {
    std::env::var(name).map_err(|_| format!("the environment variable {name} is not set"))
}

/// Replaces serde's list of all valid keys with a suggestion of the closest.
fn with_hint(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| message.starts_with("unknown field")) {
        Some(key) => format!("there is no setting `{key}` here; {}", names::hint(key, quoted.collect::<Vec<_>>())),
        None => message.to_owned(),
    }
}

/// The parent of `.hallmark`, if it looks like a project folder: not the root, nor the user's home or above it.
fn project_folder(home: &Path) -> Option<PathBuf> {
    let home = std::path::absolute(home).ok().filter(|home| home.ends_with(".hallmark"))?;
    let is_project = |folder: &&Path| {
        folder.parent().is_some() && std::env::home_dir().is_none_or(|users| !users.starts_with(folder))
    };
    home.parent().filter(is_project).map(Path::to_owned)
}
