//! Accounts and their credentials: passwords, tokens, sessions and links. Only a secret's hash is stored.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use chrono::TimeDelta;
use hallmark_governance::ErrorCode;
use hallmark_governance::{Actor, Entry, Event, Role};
use hallmark_proof::sha256;
use hallmark_store::{Account, Credential, Transaction};
use hallmark_text::names;

use crate::identity::{Accounts, people};
use crate::writes::transaction::WriteTransaction;
use crate::{Error, Result, input, secrets};

const TOKEN_PREFIX: &str = "hm_";
pub(crate) const SESSION_LIFE: TimeDelta = TimeDelta::hours(12);
pub(crate) const LINK_LIFE: TimeDelta = TimeDelta::days(7);
const PASSWORD_CHARACTERS: std::ops::RangeInclusive<usize> = 10..=256;
const DISABLED: &str = "this account is disabled; an admin can enable it";
/// How long a person's tokens work after the identity provider last confirmed them.
const CONFIRMATION_LIFE: TimeDelta = TimeDelta::days(1);
const UNCONFIRMED: &str =
    "the identity provider has not confirmed this account for a day; sign in to the portal, and your tokens work again";
const SPENT_LINK: &str = "this link has been used, or has expired";

/// A new API token and, for a person, the code of a one-time link that sets their password.
pub struct Invitation {
    pub token: String,
    pub link: Option<String>,
}

pub struct Joined {
    pub session: String,
    /// The first account's API token.
    pub token: Option<String>,
}

impl Accounts {
    /// The default lifetime of a token.
    pub const TOKEN_DAYS: u16 = 365;

    pub async fn add_account(
        &self,
        email: &str,
        roles: &[Role],
        groups: &[String],
        is_service: bool,
        days: u16,
    ) -> Result<Invitation> {
        let mut write = self.writes.begin().await?;
        let actor = add(&mut write, Entry::SYSTEM, email, roles, groups, is_service).await?;
        let invitation = self.invite(&mut write.transaction, &actor, days).await?;
        write.commit().await?;
        Ok(invitation)
    }

    /// Issues a new token. With `revokes`, also revokes the account's other tokens, sessions and links.
    pub async fn new_token(&self, email: &str, days: u16, revokes: bool) -> Result<Invitation> {
        let mut transaction = self.store.write().await?;
        let actor = people::active(&mut transaction, "email", email).await?;
        if revokes {
            transaction.remove_credentials_of(&actor.email).await?;
        }
        let invitation = self.invite(&mut transaction, &actor, days).await?;
        transaction.commit().await?;
        Ok(invitation)
    }

    /// Re-enables an account from the server's command line, which works even when no admin can sign in.
    pub async fn enable_account(&self, email: &str) -> Result<()> {
        let mut write = self.writes.begin().await?;
        let email = people::active(&mut write.transaction, "email", email).await?.email;
        if write.transaction.account(&email).await?.is_some_and(|account| account.is_disabled) {
            write.transaction.disable_account(&email, None).await?;
            write.note(Entry::SYSTEM, Event::AccountEnabled { email }).await?;
        }
        write.commit().await
    }

    pub async fn actor_of_token(&self, token: &str) -> Result<Actor> {
        self.actor_of(Credential::Token, token)
            .await?
            .ok_or(Error::Unauthenticated("this token is not known, or has expired"))
    }

    pub async fn actor_of_session(&self, session: &str) -> Result<Actor> {
        self.actor_of(Credential::Session, session).await?.ok_or(Error::Unauthenticated("your session has ended"))
    }

    /// Opens a session for a person, by their password or by one of their API tokens.
    pub async fn sign_in(&self, email: &str, secret: &str) -> Result<String> {
        let email = names::fold(email);
        let by_token = self
            .actor_of(Credential::Token, secret.trim())
            .await?
            .filter(|actor| email.is_empty() || actor.email == email);
        let actor = match by_token {
            Some(actor) if actor.is_service => return Err(Error::Unauthenticated("a service account cannot sign in")),
            Some(actor) => actor,
            None => self.actor_of_password(&email, secret).await?,
        };
        let mut transaction = self.store.write().await?;
        let session = self.issue(&mut transaction, Credential::Session, Some(&actor.email), SESSION_LIFE).await?;
        transaction.commit().await?;
        Ok(session)
    }

    pub async fn sign_out(&self, session: &str) -> Result<()> {
        let mut transaction = self.store.write().await?;
        transaction.remove_credential(Credential::Session, &sha256(session), self.moment().now).await?;
        Ok(transaction.commit().await?)
    }

    /// If there are no accounts yet, the code of a one-time link that creates the first.
    pub async fn setup_link(&self) -> Result<Option<String>> {
        let mut transaction = self.store.write().await?;
        if transaction.has_accounts().await? {
            return Ok(None);
        }
        let code = self.issue(&mut transaction, Credential::Link, None, LINK_LIFE).await?;
        transaction.commit().await?;
        Ok(Some(code))
    }

    /// The account that a link is for; `None` for the set-up link.
    pub async fn link_holder(&self, code: &str) -> Result<Option<String>> {
        self.holder(&mut self.store.read().await?, code).await
    }

    /// Redeems a link and sets the password. The set-up link first creates `email` as an admin and owner.
    pub async fn join(&self, code: &str, email: &str, password: &str) -> Result<Joined> {
        self.link_holder(code).await?;
        if !PASSWORD_CHARACTERS.contains(&password.chars().count()) {
            return Err(Error::invalid("password", "a password has from 10 to 256 characters"));
        }
        let hash = hash_password(password).await?;
        let mut write = self.writes.begin().await?;
        let (email, token) = match self.holder(&mut write.transaction, code).await? {
            Some(holder) => (holder, None),
            None => {
                let actor = add(&mut write, Entry::SYSTEM, email, &[Role::Admin, Role::Owner], &[], false).await?;
                let token = self.invite(&mut write.transaction, &actor, Self::TOKEN_DAYS).await?.token;
                (actor.email, Some(token))
            }
        };
        write.transaction.remove_credential(Credential::Link, &sha256(code), write.moment.now).await?;
        write.transaction.set_password(&email, &hash).await?;
        let session = self.issue(&mut write.transaction, Credential::Session, Some(&email), SESSION_LIFE).await?;
        write.commit().await?;
        Ok(Joined { session, token })
    }

    async fn holder(&self, transaction: &mut Transaction, code: &str) -> Result<Option<String>> {
        match transaction.credential(Credential::Link, &sha256(code), self.moment().now).await? {
            Some(None) if transaction.has_accounts().await? => Err(Error::not_found(SPENT_LINK)),
            found => found.ok_or_else(|| Error::not_found(SPENT_LINK)),
        }
    }

    async fn actor_of(&self, kind: Credential, secret: &str) -> Result<Option<Actor>> {
        let now = self.moment().now;
        let actor = self.store.account_by(kind, &sha256(secret), now).await?.map(enabled).transpose()?;
        // The provider does not report that someone has left. It only stops signing them in.
        if let Some((oidc, actor)) = self.config.oidc.as_ref().zip(actor.as_ref())
            && self.store.confirmed_at(&oidc.issuer, &actor.email).await?.is_some_and(|at| at + CONFIRMATION_LIFE < now)
        {
            return Err(Error::Unauthenticated(UNCONFIRMED));
        }
        Ok(actor)
    }

    async fn actor_of_password(&self, email: &str, password: &str) -> Result<Actor> {
        self.sign_ins.admit(&sha256(email), self.moment().now, self.config.limits.sign_in_attempts)?;
        let account = self.store.read().await?.account(email).await?;
        let (stored, password) = (account.as_ref().and_then(|account| account.password.clone()), password.to_owned());
        let _permit = self.hashing.acquire().await.map_err(Error::internal)?;
        let is_right =
            tokio::task::spawn_blocking(move || match stored.and_then(|hash| PasswordHash::new(&hash).ok()) {
                Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
                // As slow as a real check, so that timing does not reveal who has an account.
                None => Argon2::default().hash_password(password.as_bytes()).is_ok_and(|_| false),
            });
        let is_right = is_right.await?;
        let account =
            account.filter(|_| is_right).ok_or(Error::Unauthenticated("that email and password do not match"))?;
        self.sign_ins.reset(&sha256(email));
        // Otherwise someone whom the provider has blocked could keep their roles by signing in with a password.
        if let Some(oidc) = &self.config.oidc
            && self.store.read().await?.is_linked(&oidc.issuer, email).await?
        {
            return Err(Error::Unauthenticated("this account signs in through the identity provider"));
        }
        enabled(account)
    }

    async fn invite(&self, transaction: &mut Transaction, actor: &Actor, days: u16) -> Result<Invitation> {
        let token = self.issue_token(transaction, &actor.email, days, None).await?;
        let link = match actor.is_service {
            true => None,
            false => Some(self.issue(transaction, Credential::Link, Some(&actor.email), LINK_LIFE).await?),
        };
        Ok(Invitation { token, link })
    }

    pub(crate) async fn issue(
        &self,
        transaction: &mut Transaction,
        kind: Credential,
        email: Option<&str>,
        life: TimeDelta,
    ) -> Result<String> {
        if let Some(email) = email
            && transaction.account(email).await?.is_some_and(|account| account.is_disabled)
        {
            return Err(Error::conflict(ErrorCode::AccountDisabled, DISABLED));
        }
        let secret = format!("{}{}", if kind == Credential::Token { TOKEN_PREFIX } else { "" }, secrets::random(20)?);
        transaction.add_credential(kind, &sha256(&secret), email, self.moment().now + life).await?;
        Ok(secret)
    }
}

pub(crate) async fn add(
    write: &mut WriteTransaction<'_>,
    by: &str,
    email: &str,
    roles: &[Role],
    groups: &[String],
    is_service: bool,
) -> Result<Actor> {
    let email = input::email("email", email)?;
    match write.transaction.account(&email).await? {
        Some(account) if account.has_left => super::handover::reopen(write, by, &email).await?,
        Some(_) => {
            let message = format!("{email} already has an account; `hallmark user token` gives it a new token");
            return Err(Error::conflict(ErrorCode::AlreadyExists, message));
        }
        None => {}
    }
    let roles: Vec<_> = Role::ALL.into_iter().filter(|role| roles.contains(role)).collect();
    let groups = input::groups(groups)?;
    let actor = Actor { email: email.clone(), roles: roles.clone(), groups: groups.clone(), is_service };
    write.transaction.save_account(&actor).await?;
    write.note(by, Event::AccountAdded { email, roles, groups, is_service }).await?;
    Ok(actor)
}

pub(crate) fn enabled(account: Account) -> Result<Actor> {
    if account.is_disabled { Err(Error::Unauthenticated(DISABLED)) } else { Ok(account.actor) }
}

async fn hash_password(password: &str) -> Result<String> {
    let password = password.to_owned();
    let hashed = tokio::task::spawn_blocking(move || {
        Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string())
    });
    hashed.await?.map_err(Error::internal)
}
