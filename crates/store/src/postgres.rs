//! PostgreSQL as the database, which several servers may share.

use std::io::ErrorKind;
use std::time::Duration;

use hallmark_net::postgres_tls;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};

use crate::seal::Seal;
use crate::sql::Pool;
use crate::{Error, Result, SealKey, Store};

/// One state of the database, as SQLite gives a reader.
pub(crate) const READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
pub(crate) const WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
/// Writers take turns, as on SQLite. So `MAX(position) + 1` leaves no gap, and positions are in the order of commits.
/// A writer that is cut off without a word loses its turn. A standby, which may lag, grants the lock but refuses `txid_current`.
const LOCK: &str = "SELECT txid_current() WHERE pg_is_in_recovery(); \
    SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '120s'; \
    SELECT set_config('synchronous_commit', 'on', true) \
    WHERE current_setting('synchronous_commit') = 'off'; \
    SELECT pg_advisory_xact_lock(hashtext('hallmark'), hashtext(current_schema()))";
const CONNECTIONS: u32 = 16;
/// How long a request waits for a database that is away.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a statement may go unanswered. A connection can fall silent, and its writer holds up all the others.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(35);

/// Where it is. It has no `Debug`, since it may hold the password.
#[derive(Clone)]
pub struct Postgres(PgConnectOptions);

impl Postgres {
    /// `?schema=NAME` keeps the tables in that schema, which must be there.
    pub fn at(url: &str, password: Option<&str>) -> Result<Self> {
        let mut url = url::Url::parse(url).map_err(sqlx::Error::config)?;
        let (schema, others): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(|(key, _)| key == "schema");
        let given = |keys: &[&str], variable| {
            let in_url = others.iter().rfind(|(key, _)| keys.contains(&key.as_str())).map(|(_, value)| value.clone());
            in_url.or_else(|| std::env::var(variable).ok())
        };
        let asked = given(&["sslmode", "ssl-mode"], "PGSSLMODE");
        let has_authority = given(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT").is_some();
        url.query_pairs_mut()
            .clear()
            .extend_pairs(others.iter().filter(|(key, _)| key != "sslmode" && key != "ssl-mode"));
        // PgBouncer refuses a connection that starts with a parameter which it does not track.
        let mut options = PgConnectOptions::from_url(&url)?.application_name("hallmark-store").extra_float_digits(None);
        for (_, name) in schema {
            options = options.options([("search_path", hallmark_text::names::quote(&name))]);
        }
        let host = options.get_host();
        let is_local = options.get_socket().is_some() || host.starts_with('/') || hallmark_net::is_loopback(host);
        let mode = postgres_tls::mode(asked.as_deref(), is_local, has_authority)
            .map_err(|cause| sqlx::Error::Configuration(cause.into()))?;
        let options = options.ssl_mode(mode.parse()?);
        Ok(Self(password.into_iter().fold(options, PgConnectOptions::password).disable_statement_logging()))
    }
}

impl Store {
    /// Connects, and changes nothing. [`Store::upgraded`] makes its tables.
    pub async fn connect(place: &Postgres, key: Option<&SealKey>) -> Result<Self> {
        // A pool would try again until it is out of patience, and then not say why.
        let first = tokio::time::timeout(CONNECT_TIMEOUT * 5, place.0.connect())
            .await
            .unwrap_or(Err(sqlx::Error::PoolTimedOut));
        let mut first = first?;
        let schema = sqlx::query_scalar("SELECT current_schema() IS NOT NULL").fetch_one(&mut first);
        let has_schema: bool = answered(schema).await?;
        let _ = sqlx::Connection::close(first).await;
        if !has_schema {
            return Err(Error::NoSchema);
        }
        let pool = PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(CONNECT_TIMEOUT);
        Ok(Self { pool: Pool::Postgres(pool.connect_lazy_with(place.0.clone())), seal: Seal::new(key) })
    }

    /// Whether other servers may be using it.
    pub fn is_shared(&self) -> bool {
        matches!(self.pool, Pool::Postgres(_))
    }
}

/// `how` is [`READ`] or [`WRITE`].
pub(crate) async fn begin(pool: &sqlx::PgPool, how: &'static str) -> sqlx::Result<sqlx::PgTransaction<'static>> {
    let mut transaction = answered(pool.begin_with(how)).await?;
    if how == WRITE {
        answered(sqlx::raw_sql(LOCK).execute(&mut *transaction)).await?;
    }
    Ok(transaction)
}

pub(crate) async fn answered<T>(asked: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(STATEMENT_TIMEOUT, asked)
        .await
        .unwrap_or_else(|_| Err(sqlx::Error::Io(ErrorKind::TimedOut.into())))
}

impl Error {
    /// Whether the database cannot be reached or is too busy, so that the same request may work later.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Database(
                sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed,
            ) => true,
            Self::Database(sqlx::Error::Database(cause))
                if cause.try_downcast_ref::<sqlx::postgres::PgDatabaseError>().is_some() =>
            {
                // A lost connection, a shutdown, too many clients, a lock that was not to be had, and a standby.
                cause
                    .code()
                    .is_some_and(|code| ["08", "57", "53300", "55P03", "25006"].iter().any(|own| code.starts_with(own)))
            }
            _ => false,
        }
    }
}
