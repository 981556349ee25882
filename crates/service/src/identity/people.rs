//! Administers accounts: their roles and groups.

use hallmark_governance::{Actor, Event, Right, Role, authorize};
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::identity::Accounts;

use crate::{Error, Page, Result, input};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AccountView {
    #[serde(flatten)]
    pub actor: Actor,
    pub has_left: bool,
    pub disabled: bool,
}

/// A field that is left out keeps its value.
#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountChange {
    pub roles: Option<Vec<Role>>,
    pub groups: Option<Vec<String>>,
    /// Whether the account is disabled. Its tokens and password then do not work, but it keeps its tables.
    pub disabled: Option<bool>,
}

impl Accounts {
    pub async fn accounts(&self, actor: &Actor) -> Result<Page<AccountView>> {
        authorize(actor, Right::Administer, "list accounts")?;
        Ok(Page::whole(self.store.read().await?.accounts().await?.into_iter().map(|account| AccountView {
            actor: account.actor,
            has_left: account.has_left,
            disabled: account.is_disabled,
        })))
    }

    /// The emails of the people who can own or steward a table.
    pub async fn people(&self) -> Result<Vec<String>> {
        let accounts = self.store.read().await?.accounts().await?.into_iter();
        Ok(accounts
            .filter(|account| !account.has_left && !account.is_disabled && !account.actor.is_service)
            .map(|account| account.actor.email)
            .collect())
    }

    pub async fn change_account(&self, admin: &Actor, email: &str, change: AccountChange) -> Result<AccountView> {
        authorize(admin, Right::Administer, "change an account")?;
        let mut write = self.writes.begin().await?;
        let before = active(&mut write.transaction, "email", email).await?;
        let roles = change.roles.unwrap_or(before.roles.clone());
        let groups = change.groups.map_or(Ok(before.groups.clone()), |groups| input::groups(&groups))?;
        let actor = Actor {
            roles: Role::ALL.into_iter().filter(|role| roles.contains(role)).collect(),
            groups,
            ..before.clone()
        };
        if actor.email == admin.email && !actor.has(Role::Admin) {
            return Err(Error::invalid(
                "roles",
                "another admin must take this role from you, so that one is always left",
            ));
        }
        if actor != before {
            write.transaction.save_account(&actor).await?;
            let Actor { email, roles, groups, .. } = actor.clone();
            write.note(&admin.email, Event::AccountChanged { email, roles, groups }).await?;
        }
        let was_disabled = write.transaction.account(&actor.email).await?.is_some_and(|row| row.is_disabled);
        let (disabled, email) = (change.disabled.unwrap_or(was_disabled), actor.email.clone());
        if disabled && email == admin.email {
            return Err(Error::invalid(
                "disabled",
                "another admin must disable your account, so that one is always left",
            ));
        }
        if disabled != was_disabled {
            write.transaction.disable_account(&email, disabled.then_some(write.moment.now)).await?;
            write
                .note(
                    &admin.email,
                    if disabled { Event::AccountDisabled { email } } else { Event::AccountEnabled { email } },
                )
                .await?;
        }
        write.commit().await?;
        Ok(AccountView { actor, has_left: false, disabled })
    }
}

/// The account with this address, if its holder has not left.
pub(crate) async fn active(transaction: &mut Transaction, field: &'static str, email: &str) -> Result<Actor> {
    let email = input::email(field, email)?;
    match transaction.account(&email).await? {
        None => Err(Error::invalid(field, format!("{email} has no account"))),
        Some(account) if account.has_left => Err(Error::invalid(field, format!("{email} has left"))),
        Some(account) => Ok(account.actor),
    }
}

/// Checks that `email`, if given, is a person who can own or steward a table.
pub(crate) async fn person(
    transaction: &mut Transaction,
    field: &'static str,
    email: Option<&str>,
) -> Result<Option<String>> {
    let Some(email) = email else { return Ok(None) };
    match active(transaction, field, email).await? {
        Actor { is_service: true, email, .. } => {
            Err(Error::invalid(field, format!("{email} is a service, and the {field} must be a person")))
        }
        person if transaction.account(&person.email).await?.is_some_and(|account| account.is_disabled) => {
            Err(Error::invalid(field, format!("the account of {} is disabled", person.email)))
        }
        person => Ok(Some(person.email)),
    }
}
