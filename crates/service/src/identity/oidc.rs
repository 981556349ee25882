//! Signing in through an OpenID Connect provider, whose groups decide a person's roles.

use hallmark_governance::ErrorCode;
use hallmark_governance::{Actor, Entry, Event, Refusal, Role};
use hallmark_proof::sha256;
use hallmark_store::{Account, Credential};
use hallmark_text::names;

use crate::config::Oidc;
use crate::identity::accounts::SESSION_LIFE;
use crate::identity::provider::{Identity, Provider, derived};
use crate::identity::{Accounts, accounts};
use crate::writes::transaction::WriteTransaction;
use crate::{Error, Result, input, secrets};

const NO_ROLE: &str = "none of your groups has a role in Hallmark; ask an admin to add you to one";

pub struct SignInStart {
    /// The provider's authorization URL.
    pub address: String,
    /// The browser stores this and sends it to the callback.
    pub secret: String,
}

impl Accounts {
    pub async fn begin_sign_in(&self) -> Result<SignInStart> {
        let secret = secrets::random(32)?;
        Ok(SignInStart { address: self.provider().await?.address(&secret), secret })
    }

    /// Handles the provider's callback: exchanges `code` for an identity, and opens a session.
    pub async fn finish_sign_in(&self, secret: &str, state: &str, code: &str) -> Result<String> {
        let settings = self.oidc()?;
        if secret.is_empty() || sha256(derived("state", secret)) != sha256(state) {
            return Err(Error::Unauthenticated("this sign-in has expired, or began in another browser; try again"));
        }
        let identified = self.provider().await?.identify(secret, code).await;
        let identity = identified
            .map_err(|cause| refusal(format!("the identity provider did not confirm the sign-in: {cause}")))?;
        let mut write = self.writes.begin().await?;
        let Some(email) = admit(&mut write, settings, identity).await? else {
            write.commit().await?;
            return Err(refusal(NO_ROLE));
        };
        let session = self.issue(&mut write.transaction, Credential::Session, Some(&email), SESSION_LIFE).await?;
        write.commit().await.map(|()| session)
    }

    fn oidc(&self) -> Result<&Oidc> {
        self.config.oidc.as_ref().ok_or_else(|| Error::not_found("this server has no identity provider"))
    }

    async fn provider(&self) -> Result<Provider<'_>> {
        let site = self.config.public_url.as_deref().unwrap_or_default().trim_end_matches('/');
        Provider::discover(self.oidc()?, format!("{site}/sign-in/oidc/callback")).await.map_err(|cause| {
            tracing::warn!("the identity provider cannot be used: {cause}");
            Error::SourceUnavailable(format!("the identity provider cannot be used: {cause}"))
        })
    }
}

/// Creates or updates an account and returns its email. If no role is left, revokes its credentials and returns `None`.
async fn admit(write: &mut WriteTransaction<'_>, settings: &Oidc, identity: Identity) -> Result<Option<String>> {
    let linked = write.transaction.email_of_subject(&settings.issuer, &identity.subject).await?;
    let email = match &linked {
        Some(email) => email.clone(),
        None => unclaimed_address(write, settings, &identity).await?,
    };
    let given: Vec<_> = identity.groups.iter().flatten().map(|group| names::fold(group)).collect();
    // A group named like an email may grant roles, but in a source's `readers` it would pass for a person.
    let usable: Vec<_> =
        given.iter().filter(|group| input::groups(std::slice::from_ref(group)).is_ok()).cloned().collect();
    let (mut roles, mut groups) = (settings.roles_of(&given), input::groups(&usable)?);
    // Keycloak and Entra omit the claim for a user with no groups, so admins set groups only if it is never sent.
    let sends_groups = format!("groups from {}", settings.issuer);
    if identity.groups.is_some() {
        write.transaction.change_setting(&sends_groups, "yes").await?;
    }
    let provides_groups = write.transaction.setting(&sends_groups, "no").await? == "yes";
    if !provides_groups && roles.is_empty() && !settings.roles.is_empty() {
        // The provider is misconfigured, which must not revoke everyone's tokens.
        let claim = settings.groups_claim();
        return Err(refusal(format!(
            "the identity provider sent no claim `{claim}`, so you have no role; ask an admin"
        )));
    }
    let before = match write.transaction.account(&email).await? {
        None if roles.is_empty() => return Err(refusal(NO_ROLE)),
        None => accounts::add(write, Entry::SYSTEM, &email, &roles, &groups, false).await?,
        Some(account) if account.actor.is_service => {
            return Err(refusal(format!("{email} is a service, which cannot sign in")));
        }
        Some(account) if account.has_left => return Err(refusal(format!("the account of {email} has been closed"))),
        Some(account) => accounts::enabled(account)?,
    };
    if settings.roles.is_empty() {
        (roles, groups) = (before.roles.clone(), if provides_groups { groups } else { before.groups.clone() });
    } else if roles.is_empty() && linked.is_none() {
        return Err(refusal(NO_ROLE));
    }
    let is_shut_out = roles.is_empty() && !settings.roles.is_empty();
    let actor = Actor { roles, groups, ..before.clone() };
    if before.has(Role::Admin) && !actor.has(Role::Admin) {
        let is_other_admin =
            |row: &Account| row.actor.has(Role::Admin) && row.actor.email != email && !row.has_left && !row.is_disabled;
        if !write.transaction.accounts().await?.iter().any(is_other_admin) {
            tracing::warn!("{email} was the last admin; put someone in a group that gives that role");
        }
    }
    if actor != before {
        write.transaction.save_account(&actor).await?;
        write
            .note(Entry::SYSTEM, Event::AccountChanged { email: actor.email, roles: actor.roles, groups: actor.groups })
            .await?;
    }
    if is_shut_out {
        write.transaction.remove_credentials_of(&email).await?;
        return Ok(None);
    }
    if linked.is_none() {
        write.transaction.link_subject(&settings.issuer, &identity.subject, &email).await?;
        write.transaction.remove_links_of(&email).await?;
    }
    write.transaction.confirm_identity(&settings.issuer, &email, write.moment.now).await?;
    Ok(Some(email))
}

/// An email may later be reassigned to another person, so it is matched to an account only at the first sign-in.
async fn unclaimed_address(write: &mut WriteTransaction<'_>, settings: &Oidc, identity: &Identity) -> Result<String> {
    let email = identity.email.as_deref().ok_or_else(|| refusal("the identity provider gave no email address"))?;
    let email = input::email("email", email)?;
    match identity.is_verified {
        Some(false) => Err(refusal(format!("the identity provider has not verified {email}"))),
        None if !settings.trust_email => Err(refusal(format!(
            "the identity provider does not say that {email} is verified; an admin can set `trust_email`"
        ))),
        _ if write.transaction.is_linked(&settings.issuer, &email).await? => Err(refusal(format!(
            "the account of {email} belongs to another identity; an admin can release it, by giving it a new link"
        ))),
        _ => Ok(email),
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Refusal::Forbidden { code: ErrorCode::SignInRefused, message: message.into() }.into()
}
