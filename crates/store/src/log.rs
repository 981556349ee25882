//! The log's entries and the hashes of its Merkle subtrees. Both are append-only.

use chrono::{DateTime, Utc};
use hallmark_governance::{Entry, Fqn};

use crate::{Result, Transaction, sql};

#[derive(Debug, Clone, Default)]
pub struct LogFilter {
    pub fqn: Option<Fqn>,
    /// Further tables to match beside `fqn`.
    pub others: Vec<Fqn>,
    pub actor: Option<String>,
    /// The kinds of entry to match; all kinds, if empty.
    pub kinds: Vec<String>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    /// A substring that the entry's JSON must contain. This filter uses no index.
    pub holds: Option<String>,
}

impl LogFilter {
    pub fn of_kinds(kinds: &[&str]) -> Self {
        Self { kinds: kinds.iter().map(|kind| (*kind).to_owned()).collect(), ..Self::default() }
    }

    pub fn of_table(fqn: &Fqn) -> Self {
        Self { fqn: Some(fqn.clone()), ..Self::default() }
    }
}

impl Transaction {
    pub async fn log_size(&mut self) -> Result<u64> {
        let query = sql::query_as::<i64>("SELECT COALESCE(MAX(position) + 1, 0) FROM log");
        Ok(query.fetch_one(&mut self.0).await? as u64)
    }

    /// `text` is the entry's JSON, exactly as it is hashed.
    pub async fn add_entry(&mut self, position: u64, entry: &Entry, text: &str) -> Result<()> {
        let query =
            sql::query("INSERT INTO log (position, dataset, entry, kind, actor, at) VALUES ($1, $2, $3, $4, $5, $6)");
        let query = query.bind(signed(position)).bind(entry.table_fqn.as_ref().map(Fqn::key)).bind(text);
        query
            .bind(entry.event.kind())
            .bind(&entry.actor)
            .bind(entry.at.timestamp_micros())
            .execute(&mut self.0)
            .await?;
        Ok(())
    }

    /// The newest entries before a position, of one dataset or of all, each with its own position.
    pub async fn entries(&mut self, fqn: Option<&Fqn>, before: u64, most: u64) -> Result<Vec<(u64, String)>> {
        self.entries_where(&LogFilter { fqn: fqn.cloned(), ..LogFilter::default() }, before, most).await
    }

    /// The newest entries before a position that match a filter, with their positions.
    pub async fn entries_where(&mut self, filter: &LogFilter, before: u64, most: u64) -> Result<Vec<(u64, String)>> {
        let (since, until) = (
            filter.since.map_or(i64::MIN, |at| at.timestamp_micros()),
            filter.until.map_or(i64::MAX, |at| at.timestamp_micros()),
        );
        let mut positions = (0, signed(before) - 1);
        // A clock can go back, so times only narrow the positions down.
        if filter.since.or(filter.until).is_some() {
            let query = sql::query_as("SELECT MIN(position), MAX(position) FROM log WHERE at >= $1 AND at < $2");
            let (first, last): (Option<i64>, Option<i64>) =
                query.bind(since).bind(until).fetch_one(&mut self.0).await?;
            positions = (first.unwrap_or(0), positions.1.min(last.unwrap_or(-1)));
        }
        let query = sql::query_as("SELECT position, entry FROM log");
        let mut query = query.then(" WHERE position >= ", positions.0).then(" AND position <= ", positions.1);
        // A `+` stops SQLite from using a column's index, so that it picks the dataset index, which is the narrowest.
        let (never, find) = if self.0.is_postgres() { ("", "strpos") } else { ("+", "instr") };
        let other = if filter.fqn.is_some() { never } else { "" };
        if filter.since.or(filter.until).is_some() {
            query = query.then(&format!(" AND {never}at >= "), since).then(&format!(" AND {never}at < "), until);
        }
        if let Some(fqn) = &filter.fqn {
            query = query.then(" AND dataset IN (", fqn.key());
            query = filter.others.iter().fold(query, |query, other| query.then(", ", other.key())).and(")");
        }
        let mut order = "position DESC".to_owned();
        let mut leads = filter.fqn.is_none() && self.0.is_postgres();
        for (column, values) in [("kind", &filter.kinds[..]), ("actor", filter.actor.as_slice())] {
            match values {
                [] => {}
                // Given `=`, PostgreSQL walks the whole log backwards in search of a rare value. A range in the order
                // of the column's index makes it use that index.
                [value] if leads => {
                    query = query.then(&format!(" AND {column} BETWEEN "), value).then(" AND ", value);
                    (order, leads) = (format!("{column} DESC, {order}"), false);
                }
                [first, others @ ..] => {
                    query = query.then(&format!(" AND {other}{column} IN ("), first);
                    query = others.iter().fold(query, |query, value| query.then(", ", value)).and(")");
                }
            }
        }
        if let Some(text) = &filter.holds {
            query = query.then(&format!(" AND {find}(entry, "), text).and(") > 0");
        }
        let rows: Vec<(i64, String)> =
            query.then(&format!(" ORDER BY {order} LIMIT "), signed(most)).fetch_all(&mut self.0).await?;
        Ok(rows.into_iter().map(|(position, entry)| (position as u64, entry)).collect())
    }

    /// The entries from a position on, oldest first.
    pub async fn entries_from(&mut self, first: u64, most: u64) -> Result<Vec<(u64, String)>> {
        let query = sql::query_as("SELECT position, entry FROM log WHERE position >= $1 ORDER BY position LIMIT $2");
        let rows: Vec<(i64, String)> = query.bind(signed(first)).bind(signed(most)).fetch_all(&mut self.0).await?;
        Ok(rows.into_iter().map(|(position, entry)| (position as u64, entry)).collect())
    }

    /// The kinds of entry that the log has, found by a skip scan of their index.
    pub async fn log_kinds(&mut self) -> Result<Vec<String>> {
        let query = sql::query_as(
            "WITH RECURSIVE kinds (kind) AS (SELECT MIN(kind) FROM log UNION ALL
                 SELECT (SELECT MIN(kind) FROM log WHERE kind > kinds.kind) FROM kinds WHERE kind IS NOT NULL)
             SELECT kind FROM kinds WHERE kind IS NOT NULL",
        );
        Ok(query.fetch_all(&mut self.0).await?)
    }

    pub async fn add_node(&mut self, level: u32, position: u64, hash: &str) -> Result<()> {
        let query = sql::query("INSERT INTO log_nodes (level, position, hash) VALUES ($1, $2, $3)");
        query.bind(i64::from(level)).bind(signed(position)).bind(hash).execute(&mut self.0).await?;
        Ok(())
    }

    pub async fn node(&mut self, level: u32, position: u64) -> Result<Option<String>> {
        let query = sql::query_as("SELECT hash FROM log_nodes WHERE level = $1 AND position = $2");
        Ok(query.bind(i64::from(level)).bind(signed(position)).fetch_optional(&mut self.0).await?)
    }
}

/// SQL has no unsigned integers; the greatest signed one stands for "no limit".
pub(crate) fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
