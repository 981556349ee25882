//! Accounts and their credentials: passwords, tokens, sessions and one-time links.

use chrono::{DateTime, Utc};
use hallmark_governance::Actor;

use crate::{Result, Store, Transaction, parse, sql, time};

pub struct Account {
    pub actor: Actor,
    /// The password's hash, as a PHC string.
    pub password: Option<String>,
    pub has_left: bool,
    pub is_disabled: bool,
}

pub struct StoredToken {
    pub digest: String,
    pub label: Option<String>,
    pub created_at: Option<DateTime<Utc>>,
    pub expires_at: DateTime<Utc>,
}

/// The kind of a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Credential {
    Token,
    Session,
    /// A one-time link that sets an account's password or, if it names no account, creates the first account.
    Link,
}

impl Credential {
    fn name(self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::Session => "session",
            Self::Link => "link",
        }
    }
}

impl Store {
    /// The account that a secret belongs to, unless the secret has expired.
    pub async fn account_by(&self, kind: Credential, digest: &str, now: DateTime<Utc>) -> Result<Option<Account>> {
        let query = sql::query_as(
            "SELECT state, password, left_at, disabled_at FROM credentials JOIN accounts USING (email)
             WHERE digest = $1 AND kind = $2 AND expires_at > $3",
        );
        let query = query.bind(digest).bind(kind.name()).bind(now.timestamp_micros());
        query.fetch_on_pool(&self.pool).await?.pop().map(account).transpose()
    }
}

impl Transaction {
    pub async fn account(&mut self, email: &str) -> Result<Option<Account>> {
        let query =
            sql::query_as("SELECT state, password, left_at, disabled_at FROM accounts WHERE email = $1").bind(email);
        query.fetch_optional(&mut self.0).await?.map(account).transpose()
    }

    pub async fn accounts(&mut self) -> Result<Vec<Account>> {
        let query = sql::query_as("SELECT state, password, left_at, disabled_at FROM accounts ORDER BY email");
        query.fetch_all(&mut self.0).await?.into_iter().map(account).collect()
    }

    /// Marks an account as one whose holder has left, and removes its password, tokens, sessions and links.
    pub async fn close_account(&mut self, email: &str, at: DateTime<Utc>) -> Result<()> {
        let query = sql::query("UPDATE accounts SET left_at = $1, password = NULL WHERE email = $2");
        query.bind(at.timestamp_micros()).bind(email).execute(&mut self.0).await?;
        self.remove_credentials_of(email).await
    }

    /// Makes a closed account's address new again. Nothing that was its last holder's stays with it.
    pub async fn reopen_account(&mut self, email: &str) -> Result<()> {
        for statement in [
            "UPDATE accounts SET left_at = NULL, disabled_at = NULL WHERE email = $1",
            "DELETE FROM consumers WHERE account = $1",
            "DELETE FROM notice_lines WHERE notice IN (SELECT position FROM notices WHERE recipient = $1)",
            "UPDATE notices SET recipient = '' WHERE recipient = $1",
        ] {
            sql::query(statement).bind(email).execute(&mut self.0).await?;
        }
        self.unlink(email).await
    }

    /// Disables an account or, with `None`, enables it again. Its tokens are kept, and its sessions end.
    pub async fn disable_account(&mut self, email: &str, at: Option<DateTime<Utc>>) -> Result<()> {
        let query = sql::query("UPDATE accounts SET disabled_at = $1 WHERE email = $2");
        query.bind(at.map(|at| at.timestamp_micros())).bind(email).execute(&mut self.0).await?;
        self.end_sessions(email).await
    }

    pub async fn has_accounts(&mut self) -> Result<bool> {
        Ok(sql::query("SELECT 1 FROM accounts LIMIT 1").fetch_optional(&mut self.0).await?.is_some())
    }

    pub async fn save_account(&mut self, actor: &Actor) -> Result<()> {
        let query = sql::query(
            "INSERT INTO accounts (email, state) VALUES ($1, $2) ON CONFLICT (email) DO UPDATE SET state = $2",
        );
        query.bind(&actor.email).bind(serde_json::to_string(actor)?).execute(&mut self.0).await?;
        Ok(())
    }

    /// Also ends the account's sessions and links.
    pub async fn set_password(&mut self, email: &str, hash: &str) -> Result<()> {
        sql::query("UPDATE accounts SET password = $1 WHERE email = $2")
            .bind(hash)
            .bind(email)
            .execute(&mut self.0)
            .await?;
        self.end_sessions(email).await
    }

    async fn end_sessions(&mut self, email: &str) -> Result<()> {
        sql::query("DELETE FROM credentials WHERE email = $1 AND kind <> 'token'")
            .bind(email)
            .execute(&mut self.0)
            .await?;
        Ok(())
    }

    pub async fn add_credential(
        &mut self,
        kind: Credential,
        digest: &str,
        email: Option<&str>,
        expires_at: DateTime<Utc>,
    ) -> Result<()> {
        let query = sql::query("INSERT INTO credentials (digest, kind, email, expires_at) VALUES ($1, $2, $3, $4)");
        query
            .bind(digest)
            .bind(kind.name())
            .bind(email)
            .bind(expires_at.timestamp_micros())
            .execute(&mut self.0)
            .await?;
        Ok(())
    }

    pub async fn describe_token(&mut self, digest: &str, label: Option<&str>, created_at: DateTime<Utc>) -> Result<()> {
        let query = sql::query("UPDATE credentials SET label = $1, created_at = $2 WHERE digest = $3");
        query.bind(label).bind(created_at.timestamp_micros()).bind(digest).execute(&mut self.0).await?;
        Ok(())
    }

    /// An account's unexpired tokens, newest first.
    pub async fn tokens(&mut self, email: &str, now: DateTime<Utc>) -> Result<Vec<StoredToken>> {
        let query = sql::query_as(
            "SELECT digest, label, created_at, expires_at FROM credentials
             WHERE email = $1 AND kind = 'token' AND expires_at > $2 ORDER BY COALESCE(created_at, 0) DESC, digest",
        );
        let rows: Vec<(String, Option<String>, Option<i64>, i64)> =
            query.bind(email).bind(now.timestamp_micros()).fetch_all(&mut self.0).await?;
        let token = |(digest, label, created_at, expires_at): (_, _, Option<i64>, _)| StoredToken {
            digest,
            label,
            created_at: created_at.map(time),
            expires_at: time(expires_at),
        };
        Ok(rows.into_iter().map(token).collect())
    }

    /// The email that an unexpired secret belongs to. `Some(None)` for the link that creates the first account.
    pub async fn credential(
        &mut self,
        kind: Credential,
        digest: &str,
        now: DateTime<Utc>,
    ) -> Result<Option<Option<String>>> {
        let query = sql::query_as("SELECT email FROM credentials WHERE digest = $1 AND kind = $2 AND expires_at > $3");
        Ok(query.bind(digest).bind(kind.name()).bind(now.timestamp_micros()).fetch_optional(&mut self.0).await?)
    }

    /// Removes one secret, and all that have expired.
    pub async fn remove_credential(&mut self, kind: Credential, digest: &str, now: DateTime<Utc>) -> Result<()> {
        let query = sql::query("DELETE FROM credentials WHERE (digest = $1 AND kind = $2) OR expires_at <= $3");
        query.bind(digest).bind(kind.name()).bind(now.timestamp_micros()).execute(&mut self.0).await?;
        Ok(())
    }

    /// The digest of every token, session and link.
    pub async fn credential_digests(&mut self) -> Result<Vec<String>> {
        Ok(sql::query_as("SELECT digest FROM credentials").fetch_all(&mut self.0).await?)
    }

    pub async fn remove_credential_digest(&mut self, digest: &str) -> Result<()> {
        sql::query("DELETE FROM credentials WHERE digest = $1").bind(digest).execute(&mut self.0).await?;
        Ok(())
    }

    pub async fn remove_password(&mut self, email: &str) -> Result<()> {
        sql::query("UPDATE accounts SET password = NULL WHERE email = $1").bind(email).execute(&mut self.0).await?;
        Ok(())
    }

    pub async fn remove_links_of(&mut self, email: &str) -> Result<()> {
        let query = sql::query("DELETE FROM credentials WHERE email = $1 AND kind = $2");
        query.bind(email).bind(Credential::Link.name()).execute(&mut self.0).await?;
        Ok(())
    }

    pub async fn remove_credentials_of(&mut self, email: &str) -> Result<()> {
        sql::query("DELETE FROM credentials WHERE email = $1").bind(email).execute(&mut self.0).await?;
        Ok(())
    }
}

fn account(
    (state, password, left_at, disabled_at): (String, Option<String>, Option<i64>, Option<i64>),
) -> Result<Account> {
    Ok(Account { actor: parse(state)?, password, has_left: left_at.is_some(), is_disabled: disabled_at.is_some() })
}
