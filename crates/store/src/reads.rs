//! Who read each table, day by day.

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_governance::Fqn;

use crate::log::signed;
use crate::{Consumer, Result, Transaction, sql, time};

/// One consumer's reads of a table on one day.
#[derive(Debug, Clone)]
pub struct Reads {
    pub day: NaiveDate,
    /// With the time of the last read.
    pub consumer: Consumer,
    pub times: u64,
    pub first_at: DateTime<Utc>,
}

impl Transaction {
    pub async fn add_reads(&mut self, fqn: &Fqn, reads: &Reads) -> Result<()> {
        let query = sql::query(
            "INSERT INTO reads (dataset, day, account, name, how, times, first_at, last_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (dataset, day, account, name, how) DO UPDATE SET times = reads.times + $6,
                 last_at = CASE WHEN reads.last_at > $8 THEN reads.last_at ELSE $8 END",
        );
        let Consumer { account, name, how, last_at } = &reads.consumer;
        let query = query
            .bind(fqn.key())
            .bind(reads.day.to_string())
            .bind(account)
            .bind(name)
            .bind(how)
            .bind(signed(reads.times));
        query.bind(reads.first_at.timestamp_micros()).bind(last_at.timestamp_micros()).execute(&mut self.0).await?;
        Ok(())
    }

    /// The reads from one day to another, the latest day first, after the first `skip`.
    pub async fn reads(
        &mut self,
        fqn: &Fqn,
        [from, to]: [Option<NaiveDate>; 2],
        skip: u64,
        most: u64,
    ) -> Result<Vec<Reads>> {
        let query = sql::query_as(
            "SELECT day, account, name, how, times, first_at, last_at FROM reads WHERE dataset = $1 AND day >= $2 AND day <= $3
             ORDER BY day DESC, account, name, how LIMIT $4 OFFSET $5",
        );
        let [from, to] = [(from, "0000-01-01"), (to, "9999-12-31")]
            .map(|(day, end)| day.map_or(end.to_owned(), |day| day.to_string()));
        let rows: Vec<(String, String, String, String, i64, i64, i64)> = query
            .bind(fqn.key())
            .bind(from)
            .bind(to)
            .bind(signed(most))
            .bind(signed(skip))
            .fetch_all(&mut self.0)
            .await?;
        let read = |(day, account, name, how, times, first, last): (String, _, _, _, i64, _, _)| {
            let consumer = Consumer { account, name, how, last_at: time(last) };
            Some(Reads { day: day.parse().ok()?, consumer, times: times as u64, first_at: time(first) })
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }

    pub async fn delete_reads(&mut self, before: DateTime<Utc>) -> Result<()> {
        sql::query("DELETE FROM reads WHERE last_at < $1").bind(before.timestamp_micros()).execute(&mut self.0).await?;
        Ok(())
    }
}
