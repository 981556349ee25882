//! The `store` setting: the PostgreSQL database that holds the server's state.

use hallmark_store::Postgres;
use hallmark_text::names;

use crate::{Error, Result};

const PARAMETERS: &str =
    "schema sslmode sslrootcert sslcert sslkey host hostaddr port dbname user application_name options";
const OTHER_SPELLINGS: &str = "ssl-mode ssl-root-cert ssl-ca ssl-cert ssl-key statement-cache-capacity";

#[derive(Debug, Clone)]
pub struct StoreConfig {
    /// Contains no password.
    pub url: String,
    password_env: Option<String>,
}

impl StoreConfig {
    pub(super) fn new(url: &str, password_env: Option<String>) -> Result<Self, String> {
        let has_colon = url.split('/').nth(2).is_some_and(|authority| authority.contains(':'));
        // An unescaped `/` or `?` in a password moves it into the path or a parameter, which errors would quote.
        let has_stray_at = |url: &url::Url| {
            let is_stray = |key: &str, value: &str| key.contains('@') || (value.contains('@') && url.path().is_empty());
            url.path().contains('@') || url.query_pairs().any(|(key, value)| !is_known(&key) && is_stray(&key, &value))
        };
        match url::Url::parse(url.trim())
            .ok()
            .filter(|url| url.scheme().starts_with("postgres") && url.fragment().is_none())
            .filter(|url| !has_stray_at(url) || !url.username().is_empty() || !has_colon)
        {
            None => {
                Err("write `store` as postgres://user@host/database; without it, the state is in SQLite".to_owned())
            }
            Some(url) if url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password") => {
                Err("`store` holds no password: name the variable that has it with `store_password_env`".to_owned())
            }
            Some(url) => match url.query_pairs().find(|(key, _)| !is_known(key)) {
                Some((key, _)) => Err(format!(
                    "`store` has no parameter `{key}`: {}",
                    names::hint(&key, PARAMETERS.split_whitespace())
                )),
                None => Ok(Self { url: url.to_string(), password_env }),
            },
        }
    }

    pub(crate) fn place(&self) -> Result<Postgres> {
        let unset = |name| {
            Error::internal(format!("the environment variable {name}, which `store_password_env` names, is not set"))
        };
        let password =
            self.password_env.as_ref().map(|name| std::env::var(name).map_err(|_| unset(name))).transpose()?;

        Ok(Postgres::at(&self.url, password.as_deref())?)
    }
}

fn is_known(parameter: &str) -> bool {
    [PARAMETERS, OTHER_SPELLINGS].into_iter().flat_map(str::split_whitespace).any(|name| name == parameter)
        || parameter.starts_with("options[")
}
