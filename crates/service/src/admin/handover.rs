//! Hands a person's policies on with their tables.

use hallmark_governance::{Actor, Event, Role};
use hallmark_text::names;
use serde_json::Map;

use crate::admin::Admin;
use crate::admin::settings::must_be_in_file;
use crate::{Error, Handover, Result, Succession};

impl Admin {
    /// An admin who hands over all of a person's tables hands over their policies too.
    pub async fn reassign(&self, actor: &Actor, email: &str, body: Succession, is_dry_run: bool) -> Result<Handover> {
        let handover = self.identity.reassign(actor, email, body.clone(), is_dry_run).await?;
        match body.tables.is_empty() && actor.has(Role::Admin) {
            true => self.with_policies(handover, actor, email, body.successor).await,
            false => Ok(handover),
        }
    }

    pub async fn leave(&self, admin: &Actor, email: &str, body: Succession, is_dry_run: bool) -> Result<Handover> {
        let handover = self.identity.leave(admin, email, body.clone(), is_dry_run).await?;
        self.with_policies(handover, admin, email, body.successor).await
    }

    /// The tables have been handed over already, so a policy that cannot be is only a warning.
    async fn with_policies(
        &self,
        mut handover: Handover,
        admin: &Actor,
        email: &str,
        successor: Option<String>,
    ) -> Result<Handover> {
        let settings = self.settings();
        let owned = settings
            .policies
            .all
            .iter()
            .filter(|policy| policy.owner.as_deref().map(names::fold) == Some(names::fold(email)));
        for name in owned.map(|policy| &policy.first.name) {
            let handed = match &successor {
                None => Err(Error::invalid("successor", "no successor was named")),
                Some(_) if handover.dry_run => must_be_in_file(&["policies", name]),
                Some(successor) => self.set_policy_owner(admin, name, &names::fold(successor)).await,
            };
            match handed {
                Ok(()) => handover.policies.push(name.clone()),
                Err(cause) => handover.warnings.push(format!("the policy `{name}` needs another owner: {cause}")),
            }
        }
        Ok(handover)
    }

    async fn set_policy_owner(&self, admin: &Actor, name: &str, owner: &str) -> Result<()> {
        must_be_in_file(&["policies", name])?;
        let (mut write, settings) = (self.writes.begin().await?, self.settings());
        let edited = self.edited("successor", |file| {
            file.set("policies", name, &Map::from_iter([("owner".to_owned(), owner.into())]))
        })?;
        let (domains, is_default) = (
            settings.policies.named(name).map_err(Error::not_found)?.domains.clone(),
            settings.policies.default == name,
        );
        write.note(&admin.email, Event::PolicyEdited { policy: name.to_owned(), domains, is_default }).await?;
        self.put_in_force(write, edited, None).await
    }
}
