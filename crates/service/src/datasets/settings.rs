//! Changing a table's people, domain, policy and schedule.

use chrono_tz::Tz;
use hallmark_governance::{Actor, Command, Facts, Fqn, Refresh, Settings};
use hallmark_text::names;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::datasets::Datasets;
use crate::datasets::views::DatasetView;
use crate::identity::people;
use crate::writes::transaction::WriteTransaction;
use crate::{Error, Result, input};

/// People are named by email. A field that is left out keeps its value, and null clears it.
#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DatasetChange {
    #[serde(default, deserialize_with = "input::present")]
    pub owner: Option<Option<String>>,
    #[serde(default, deserialize_with = "input::present")]
    pub steward: Option<Option<String>>,
    #[serde(default, deserialize_with = "input::present")]
    pub domain: Option<Option<String>>,
    /// The table's policy. An owner may choose one that is at least as strict as the current one, and an admin any.
    #[serde(default, deserialize_with = "input::present")]
    pub policy: Option<Option<String>>,
    /// The name of a `reprocess` webhook in the server's settings.
    #[serde(default, deserialize_with = "input::present")]
    pub reprocessing: Option<Option<String>>,
    /// Whether the table is an origin: a dataset at which lineage may start. Only an admin may set this.
    pub origin: Option<bool>,
    /// The refresh schedule. On a certified table, a change becomes a proposal.
    #[serde(default, deserialize_with = "input::present")]
    pub refresh: Option<Option<NewRefresh>>,
}

#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRefresh {
    /// When a load is due, as a cron expression such as `0 6 * * 1-5`.
    pub cron: String,
    /// The schedule's time zone; the server's by default.
    #[serde(alias = "timezone")]
    pub time_zone: Option<String>,
    pub grace_minutes: Option<u32>,
    /// An alternative to `grace_minutes`: a duration, such as `90 min` or `2h`.
    pub grace: Option<String>,
    /// The days on which no load is due: weekdays, such as `sat`, and dates.
    #[serde(default)]
    pub days_off: Vec<String>,
}

impl Datasets {
    pub async fn change_dataset(&self, actor: &Actor, name: &str, change: DatasetChange) -> Result<DatasetView> {
        let fqn = self.sources.resolve_or_external("fqn", name).await?;
        let mut write = self.writes.begin().await?;
        let (facts, moment) = (self.apply_change(&mut write, actor, &fqn, change).await?, write.moment);
        write.commit().await?;
        Ok(self.dataset_view(&facts, moment))
    }

    /// Takes a name that was entered by mistake out of the lists. Its entries stay in the log.
    pub async fn remove_dataset(&self, actor: &Actor, name: &str) -> Result<DatasetView> {
        let fqn = self.sources.resolve("fqn", name).await?;
        self.commit_command(self.writes.begin().await?, &fqn, actor, Command::Remove).await
    }

    pub(crate) async fn apply_change(
        &self,
        write: &mut WriteTransaction<'_>,
        actor: &Actor,
        fqn: &Fqn,
        change: DatasetChange,
    ) -> Result<Facts> {
        let mut facts = write.settled(fqn).await?;
        let (before, DatasetChange { owner, steward, domain, policy, reprocessing, origin, refresh }) =
            (facts.dataset.clone(), change);
        if let Some(is_origin) = origin {
            write.mark_origins(actor, &[fqn.to_string()], is_origin).await?;
            facts = write.settled(fqn).await?;
        }
        if let Some(refresh) = refresh {
            facts = write
                .command(fqn, actor, Command::PutRefresh(refresh.map(|new| self.refresh(new)).transpose()?))
                .await?;
        }
        if domain.is_some() || policy.is_some() || reprocessing.is_some() {
            let read = |field, given: Option<Option<String>>, kept| {
                given.map_or(Ok(kept), |text| text.map(|text| self.setting(field, &text)).transpose())
            };
            let settings = Settings {
                domain: read("domain", domain, before.settings.domain)?,
                policy: read("policy", policy, before.settings.policy)?,
                reprocessing: read("reprocessing", reprocessing, before.settings.reprocessing)?,
            };
            let policy = self.settings().policies.of(&settings, write.moment.today());
            facts = write.command(fqn, actor, Command::Configure { settings, policy }).await?;
        }
        // Done last, since an owner who hands over the table loses the right to make the other changes.
        if owner.is_some() || steward.is_some() {
            let mut named = [before.owner, before.steward];
            for ((field, given), named) in [("owner", owner), ("steward", steward)].into_iter().zip(&mut named) {
                if let Some(email) = given {
                    *named = people::person(&mut write.transaction, field, email.as_deref()).await?;
                }
            }
            let [owner, steward] = named;
            facts = write.command(fqn, actor, Command::NamePeople { owner, steward }).await?;
        }
        Ok(facts)
    }

    fn setting(&self, field: &'static str, text: &str) -> Result<String> {
        let name = input::name(field, text)?;
        let hooks = self.config.reprocessing_hooks();
        let fault = match field {
            "policy" => self.settings().policies.named(&name).err(),
            "reprocessing" if !hooks.contains(&name) => Some(format!(
                "the server's settings have no `reprocess` webhook `{name}`; {}",
                names::hint(&name, hooks.iter().map(String::as_str))
            )),
            _ => None,
        };
        fault.map_or(Ok(name), |cause| Err(Error::invalid(field, cause)))
    }

    fn refresh(&self, new: NewRefresh) -> Result<Refresh> {
        let fault = |cause: &str| Error::invalid("refresh", cause);
        let zone = new.time_zone.map_or(Ok(self.config.time_zone), |name| Tz::from_str_insensitive(name.trim()));
        let zone = zone.map_err(|_| fault("name the time zone as `Europe/Berlin` is"))?;
        let grace = match (new.grace_minutes, new.grace) {
            (Some(_), Some(_)) => None,
            (minutes, None) => Some(minutes.unwrap_or(0)),
            (None, Some(text)) => hallmark_contract::parse_duration(&text)
                .and_then(|grace| u32::try_from((grace.num_seconds() + 59) / 60).ok()),
        };
        let grace = grace
            .ok_or_else(|| fault("give either `grace_minutes`, or `grace` as a length of time such as `90 min`"))?;
        Refresh::new(&new.cron, zone, grace, &new.days_off).map_err(|cause| fault(&cause))
    }
}
