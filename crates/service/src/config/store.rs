//! The setting that keeps the server's state in PostgreSQL.

use hallmark_store::Postgres;

use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct StoreConfig {
    /// It holds no password.
    pub url: String,
    password_env: Option<String>,
}

impl StoreConfig {
    pub(super) fn new(url: &str, password_env: Option<String>) -> Result<Self, String> {
        match url::Url::parse(url.trim())
            .ok()
            .filter(|url| url.scheme().starts_with("postgres") && url.fragment().is_none())
        {
            None => {
                Err("write `store` as postgres://user@host/database; without it, the state is in SQLite".to_owned())
            }
            Some(url) if url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password") => {
                Err("`store` holds no password: name the variable that has it with `store_password_env`".to_owned())
            }
            Some(url) => Ok(Self { url: url.into(), password_env }),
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
