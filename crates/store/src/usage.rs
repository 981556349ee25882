//! Daily counts of table use, and users' ratings of the badges.

use chrono::NaiveDate;
use hallmark_governance::{Fqn, Usage};

use crate::{Result, Transaction, sql};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Opinion {
    pub is_useful: bool,
    pub minutes_saved: u16,
    /// From 1 to 5.
    pub confidence: u8,
}

impl Transaction {
    pub async fn count_uses(&mut self, day: NaiveDate, is_certified: bool, count: u64) -> Result<()> {
        let query = sql::query(
            "INSERT INTO uses (day, uses, certified) VALUES ($1, $3, $2)
             ON CONFLICT (day) DO UPDATE SET uses = uses.uses + $3, certified = uses.certified + $2",
        );
        query
            .bind(day.to_string())
            .bind(i64::from(is_certified) * crate::signed(count))
            .bind(crate::signed(count))
            .execute(&mut self.0)
            .await?;
        Ok(())
    }

    pub async fn save_opinion(&mut self, day: NaiveDate, account: &str, fqn: &Fqn, opinion: Opinion) -> Result<()> {
        let query = sql::query(
            "INSERT INTO opinions (day, account, dataset, is_useful, minutes_saved, confidence) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (day, account, dataset) DO UPDATE SET is_useful = $4, minutes_saved = $5, confidence = $6",
        );
        let query = query.bind(day.to_string()).bind(account).bind(fqn.key()).bind(opinion.is_useful);
        query.bind(i64::from(opinion.minutes_saved)).bind(i64::from(opinion.confidence)).execute(&mut self.0).await?;
        Ok(())
    }

    /// The uses and the opinions of each day from `since`. A day may appear twice.
    pub async fn usage(&mut self, since: NaiveDate) -> Result<Vec<(NaiveDate, Usage)>> {
        let query = sql::query_as(
            "SELECT day, uses, certified, 0, 0, 0, 0 FROM uses WHERE day >= $1 UNION ALL
             SELECT day, 0, 0, COUNT(*), COUNT(*) FILTER (WHERE is_useful), CAST(SUM(minutes_saved) AS BIGINT), CAST(SUM(confidence) AS BIGINT)
             FROM opinions WHERE day >= $1 GROUP BY day",
        );
        let rows: Vec<(String, i64, i64, i64, i64, i64, i64)> =
            query.bind(since.to_string()).fetch_all(&mut self.0).await?;
        let read = |(day, a, b, c, d, e, f): (String, _, _, _, _, _, _)| {
            let [uses, certified_uses, opinions, useful, minutes_saved, confidence_points] =
                [a, b, c, d, e, f].map(i64::unsigned_abs);
            Some((
                day.parse().ok()?,
                Usage { uses, certified_uses, opinions, useful, minutes_saved, confidence_points },
            ))
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }
}
