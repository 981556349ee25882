//! Links accounts to their subjects at an identity provider.

use chrono::{DateTime, Utc};

use crate::{Result, Store, Transaction, sql, time};

impl Store {
    /// When the provider last confirmed an account, if the account signs in there.
    pub async fn confirmed_at(&self, issuer: &str, email: &str) -> Result<Option<DateTime<Utc>>> {
        let query = sql::query_as::<i64>("SELECT confirmed_at FROM identities WHERE issuer = $1 AND email = $2");
        Ok(query.bind(issuer).bind(email).fetch_on_pool(&self.pool).await?.pop().map(time))
    }
}

impl Transaction {
    pub async fn email_of_subject(&mut self, issuer: &str, subject: &str) -> Result<Option<String>> {
        let query = sql::query_as("SELECT email FROM identities WHERE issuer = $1 AND subject = $2");
        Ok(query.bind(issuer).bind(subject).fetch_optional(&mut self.0).await?)
    }

    pub async fn is_linked(&mut self, issuer: &str, email: &str) -> Result<bool> {
        let query = sql::query("SELECT 1 FROM identities WHERE issuer = $1 AND email = $2");
        Ok(query.bind(issuer).bind(email).fetch_optional(&mut self.0).await?.is_some())
    }

    pub async fn link_subject(&mut self, issuer: &str, subject: &str, email: &str) -> Result<()> {
        let query = sql::query("INSERT INTO identities (issuer, subject, email) VALUES ($1, $2, $3)");
        query.bind(issuer).bind(subject).bind(email).execute(&mut self.0).await?;
        Ok(())
    }

    pub async fn confirm_identity(&mut self, issuer: &str, email: &str, at: DateTime<Utc>) -> Result<()> {
        let query = sql::query("UPDATE identities SET confirmed_at = $1 WHERE issuer = $2 AND email = $3");
        query.bind(at.timestamp_micros()).bind(issuer).bind(email).execute(&mut self.0).await?;
        Ok(())
    }

    pub async fn unlink(&mut self, email: &str) -> Result<()> {
        sql::query("DELETE FROM identities WHERE email = $1").bind(email).execute(&mut self.0).await?;
        Ok(())
    }
}
