//! The `[catalogs]` settings: the catalogs and dashboard tools that show badges.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;

use chrono::TimeDelta;
use hallmark_catalogs::{CATALOGS, Catalog, Login};
use hallmark_net::http;
use hallmark_text::{names, words};
use serde::Deserialize;
use url::Url;
use utoipa::ToSchema;

use crate::config::variable;

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CatalogConfig {
    /// `datahub`, `openmetadata`, `superset`, `metabase`, `tableau` or `powerbi`. The entry's name by default.
    #[serde(default)]
    pub kind: String,
    /// The address of its API.
    pub url: String,
    /// Superset's account, the name of Tableau's access token, or Power BI's client ID.
    username: Option<String>,
    /// The environment variable that holds the password, token, API key or client secret.
    secret_env: String,
    /// For each source, the catalog's names for the connections to it. `hallmark catalog sync --dry-run` lists them.
    #[serde(default)]
    pub sources: BTreeMap<String, Vec<String>>,
    /// The Tableau site, as it is in a page's address. The default site, if left out.
    site: Option<String>,
    /// For Power BI, the tenant's OAuth token endpoint.
    token_url: Option<String>,
    /// A file with the only certificate authorities to trust for it, in PEM.
    ca_file: Option<String>,
    /// How often the whole catalog is read, to find new dashboards and repair edits. 15 by default.
    #[schema(value_type = Option<u16>)]
    sync_minutes: Option<NonZeroU16>,
}

impl CatalogConfig {
    /// Fills in the defaults, and checks the entry.
    pub(super) fn completed(mut self, name: &str, home: &Path) -> Result<Self, String> {
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
            return Err("a catalog's name has only letters, digits, `-` and `_`".to_owned());
        }
        self.kind = names::fold(if self.kind.is_empty() { name } else { &self.kind }).replace([' ', '_', '-'], "");
        self.ca_file = self.ca_file.map(|path| home.join(path).to_string_lossy().into_owned());
        let is_given = |key: &str| if key == "username" { &self.username } else { &self.token_url }.is_some();
        if let Some(key) = self.catalog()?.needs().iter().find(|key| !is_given(key)) {
            return Err(format!("a `{}` catalog needs `{key}`", self.kind));
        }
        [&self.url].into_iter().chain(&self.token_url).try_for_each(|url| address(url).map(drop))?;
        Ok(self)
    }

    pub(crate) fn catalog(&self) -> Result<&'static dyn Catalog, String> {
        let unknown =
            || format!("a catalog's `kind` is one of {}", words::quoted(CATALOGS.iter().map(|known| known.kind())));
        CATALOGS.iter().copied().find(|known| known.kind() == self.kind).ok_or_else(unknown)
    }

    pub(crate) fn login(&self) -> Result<Login, String> {
        Ok(Login {
            url: address(&self.url)?,
            username: self.username.clone().unwrap_or_default(),
            secret: variable(&self.secret_env)?.trim_end_matches(['\r', '\n']).to_owned(),
            site: self.site.clone().unwrap_or_default(),
            token_url: self.token_url.as_deref().map(address).transpose()?,
            ca_file: self.ca_file.clone(),
        })
    }

    pub(crate) fn has_source(&self, source: &str) -> bool {
        self.sources.keys().any(|name| names::fold(name) == names::fold(source))
    }

    pub(crate) fn interval(&self) -> TimeDelta {
        TimeDelta::minutes(self.sync_minutes.map_or(15, NonZeroU16::get).into())
    }
}

fn address(text: &str) -> Result<Url, String> {
    match Url::parse(text.trim()) {
        Ok(url) if url.password().is_some() || url.query().is_some() || url.fragment().is_some() => {
            Err("a catalog's address has no password, and no `?` or `#` part".to_owned())
        }
        Ok(url) if http::is_private(&url) => Ok(url),
        _ => {
            Err("a catalog's secret is sent only to an https:// address, or to an http:// one on this machine"
                .to_owned())
        }
    }
}
