//! The outbox of deliveries. Each commits in the same transaction as its cause.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::log::signed;
use crate::{Result, Transaction, positioned, sql};

impl Transaction {
    /// Stores a delivery at its position, or at a new one.
    pub async fn save_delivery(
        &mut self,
        position: Option<u64>,
        channel: &str,
        due_at: Option<DateTime<Utc>>,
        state: &impl Serialize,
    ) -> Result<()> {
        let query = sql::query(
            "INSERT INTO outbox (position, channel, due_at, state)
             VALUES (COALESCE($1, (SELECT COALESCE(MAX(position), 0) + 1 FROM outbox)), $2, $3, $4)
             ON CONFLICT (position) DO UPDATE SET due_at = $3, state = $4",
        );
        let query = query.bind(position.map(signed)).bind(channel).bind(due_at.map(|due| due.timestamp_micros()));
        query.bind(serde_json::to_string(state)?).execute(&mut self.0).await?;
        Ok(())
    }

    /// The channels that have a delivery due.
    pub async fn due_channels(&mut self, now: DateTime<Utc>) -> Result<Vec<String>> {
        let query = sql::query_as("SELECT DISTINCT channel FROM outbox WHERE due_at <= $1");
        Ok(query.bind(now.timestamp_micros()).fetch_all(&mut self.0).await?)
    }

    /// The delivery of a channel that has been due the longest.
    pub async fn due_delivery<T: DeserializeOwned>(
        &mut self,
        channel: &str,
        now: DateTime<Utc>,
    ) -> Result<Option<(u64, T)>> {
        let query = sql::query_as(
            "SELECT position, state FROM outbox WHERE channel = $1 AND due_at <= $2 ORDER BY due_at, position LIMIT 1",
        );
        Ok(positioned(query.bind(channel).bind(now.timestamp_micros()).fetch_all(&mut self.0).await?)?.pop())
    }

    /// The newest deliveries before a position, with their positions.
    pub async fn deliveries<T: DeserializeOwned>(&mut self, before: u64, most: u64) -> Result<Vec<(u64, T)>> {
        let query =
            sql::query_as("SELECT position, state FROM outbox WHERE position < $1 ORDER BY position DESC LIMIT $2");
        positioned(query.bind(signed(before)).bind(signed(most)).fetch_all(&mut self.0).await?)
    }
}
