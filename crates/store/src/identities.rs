//! Who each account is at an identity provider.

use crate::{Result, Transaction, sql};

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

    pub async fn unlink(&mut self, email: &str) -> Result<()> {
        sql::query("DELETE FROM identities WHERE email = $1").bind(email).execute(&mut self.0).await?;
        Ok(())
    }
}
