//! People and groups as an identity provider manages them, through SCIM. It never sees service accounts.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_governance::{Actor, ErrorCode, Event, Right, Role, authorize};
use hallmark_store::{Account, Transaction};
use hallmark_text::names;

use crate::identity::{Accounts, accounts};
use crate::{Error, Result, input, secrets};

/// The setting that holds the provider's groups: each one's name, by its id. Members are on the accounts.
const GROUPS: &str = "directory groups";

pub struct Person {
    pub email: String,
    pub is_active: bool,
}

pub struct Group {
    pub id: String,
    pub name: String,
    pub members: BTreeSet<String>,
}

pub enum GroupEdit {
    Rename(String),
    Add(Vec<String>),
    Remove(Vec<String>),
    RemoveAll,
}

impl Accounts {
    /// Everyone who has not left, or only the one with this address.
    pub async fn directory_people(&self, admin: &Actor, email: Option<&str>) -> Result<Vec<Person>> {
        authorize(admin, Right::Administer, "list accounts")?;
        let mut transaction = self.store.read().await?;
        let accounts = match email {
            Some(email) => transaction.account(&names::fold(email)).await?.into_iter().collect(),
            None => transaction.accounts().await?,
        };
        let person = |account: Account| Person { email: account.actor.email, is_active: !account.is_disabled };
        Ok(accounts.into_iter().filter(is_person).map(person).collect())
    }

    pub async fn provision(&self, admin: &Actor, email: &str, is_active: bool) -> Result<Person> {
        authorize(admin, Right::Administer, "add an account")?;
        let (mut write, email) = (self.writes.begin().await?, input::email("userName", email)?);
        if write.transaction.account(&email).await?.is_some_and(|account| !account.has_left) {
            return Err(Error::conflict(ErrorCode::AlreadyExists, format!("{email} already has an account")));
        }
        accounts::add(&mut write, &admin.email, &email, &self.roles_of(&[]), &[], false).await?;
        if !is_active {
            write.transaction.disable_account(&email, Some(write.moment.now)).await?;
            write.note(&admin.email, Event::AccountDisabled { email: email.clone() }).await?;
        }
        write.commit().await.map(|()| Person { email, is_active })
    }

    pub async fn directory_groups(&self, admin: &Actor) -> Result<Vec<Group>> {
        authorize(admin, Right::Administer, "list groups")?;
        let mut transaction = self.store.read().await?;
        let accounts = transaction.accounts().await?;
        let group = |(id, name): (String, String)| Group { id, members: members(&accounts, &name), name };
        Ok(groups(&mut transaction).await?.into_iter().map(group).collect())
    }

    /// Edits a group or, without an id, makes one.
    pub async fn edit_group(&self, admin: &Actor, id: Option<&str>, edits: Vec<GroupEdit>) -> Result<Group> {
        self.change_group(admin, id, edits, true).await
    }

    pub async fn remove_group(&self, admin: &Actor, id: &str) -> Result<()> {
        self.change_group(admin, Some(id), vec![GroupEdit::RemoveAll], false).await.map(drop)
    }

    async fn change_group(&self, admin: &Actor, id: Option<&str>, edits: Vec<GroupEdit>, stays: bool) -> Result<Group> {
        authorize(admin, Right::Administer, "change a group")?;
        let mut write = self.writes.begin().await?;
        let (mut all, accounts) = (groups(&mut write.transaction).await?, write.transaction.accounts().await?);
        let old_name = id
            .map(|id| all.remove(id).ok_or_else(|| Error::not_found("there is no such group")))
            .transpose()?
            .unwrap_or_default();
        let id = id.map_or_else(|| secrets::random(12), |id| Ok(id.to_owned()))?;
        let mut group = Group { id, name: old_name.clone(), members: members(&accounts, &old_name) };
        for edit in edits {
            match edit {
                GroupEdit::Rename(name) => {
                    // People may already have been given this name by an admin, or at their sign-in.
                    group.members.extend(
                        members(&accounts, &name).into_iter().filter(|_| names::fold(&name) != names::fold(&old_name)),
                    );
                    group.name = name;
                }
                GroupEdit::Add(emails) => group.members.extend(emails),
                GroupEdit::Remove(emails) => group.members.retain(|member| !emails.contains(member)),
                GroupEdit::RemoveAll => group.members.clear(),
            }
        }
        let new_name = input::groups(std::slice::from_ref(&group.name))?.concat();
        if all.values().any(|other| names::fold(other) == new_name) {
            return Err(Error::conflict(ErrorCode::AlreadyExists, "another group has this name"));
        }
        let people: Vec<_> = accounts.into_iter().filter(is_person).map(|account| account.actor).collect();
        // A member who has left must not stop the changes to the others.
        group.members =
            people.iter().map(|person| person.email.clone()).filter(|email| group.members.contains(email)).collect();
        for before in people {
            let others =
                before.groups.iter().filter(|name| **name != names::fold(&old_name) && **name != new_name).cloned();
            let groups = input::groups(
                &others.chain(group.members.contains(&before.email).then(|| new_name.clone())).collect::<Vec<_>>(),
            )?;
            if groups != before.groups {
                let (had, has) = (self.roles_of(&before.groups), self.roles_of(&groups));
                let is_held = |role: &Role| has.contains(role) || (before.roles.contains(role) && !had.contains(role));
                let roles: Vec<_> = Role::ALL.into_iter().filter(is_held).collect();
                let event =
                    Event::AccountChanged { email: before.email.clone(), roles: roles.clone(), groups: groups.clone() };
                write.transaction.save_account(&Actor { roles, groups, ..before }).await?;
                write.note(&admin.email, event).await?;
            }
        }
        all.extend(stays.then(|| (group.id.clone(), group.name.clone())));
        write.transaction.change_setting(GROUPS, &serde_json::to_string(&all)?).await?;
        write.commit().await.map(|()| group)
    }

    fn roles_of(&self, groups: &[String]) -> Vec<Role> {
        self.config.oidc.as_ref().map(|oidc| oidc.roles_of(groups)).unwrap_or_default()
    }
}

fn is_person(account: &Account) -> bool {
    !account.has_left && !account.actor.is_service
}

fn members(accounts: &[Account], group: &str) -> BTreeSet<String> {
    let group = names::fold(group);
    let is_member = |account: &&Account| is_person(account) && account.actor.groups.contains(&group);
    accounts.iter().filter(is_member).map(|account| account.actor.email.clone()).collect()
}

async fn groups(transaction: &mut Transaction) -> Result<BTreeMap<String, String>> {
    Ok(serde_json::from_str(transaction.find_setting(GROUPS).await?.as_deref().unwrap_or("{}"))?)
}
