//! Passes a person's tables to someone else: to a deputy for a period, or to a successor for good.

use hallmark_governance::{Actor, Command, Dataset, ErrorCode, Event, Right, authorize};
use hallmark_text::words;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::identity::Accounts;
use crate::identity::people::{active, person};
use crate::writes::transaction::WriteTransaction;
use crate::{Error, Result, input};

const MAX_DEPUTY_DAYS: i64 = 366;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Succession {
    /// The person who takes over as the owner or steward of each table.
    pub successor: Option<String>,
    /// Only these tables; all of the person's, by default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDeputy {
    /// The person who decides in their place. Null ends the present deputy's period.
    pub deputy: Option<String>,
    /// The first day; today by default.
    #[schema(format = Date)]
    pub from: Option<String>,
    /// The last day, within a year.
    #[schema(format = Date)]
    pub until: Option<String>,
    /// Only these tables; all of the person's, by default.
    #[serde(default)]
    pub tables: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct Handover {
    /// The tables that the successor or the deputy gets.
    pub reassigned: Vec<String>,
    /// The policies that the successor gets.
    pub policies: Vec<String>,
    /// Whether this is only a preview, which changed nothing.
    pub dry_run: bool,
    pub warnings: Vec<String>,
}

impl Accounts {
    pub async fn name_deputy(&self, actor: &Actor, email: &str, body: NewDeputy, is_dry_run: bool) -> Result<Handover> {
        let (email, mut write) = (own_or_administered(actor, email)?, self.writes.begin().await?);
        let (today, mut deputy) = (write.moment.today(), None);
        if let Some(other) = other_person(&mut write, "deputy", body.deputy.as_deref(), &email).await? {
            let from = input::date("from", body.from.as_deref())?.unwrap_or(today).max(today);
            let until = input::date("until", body.until.as_deref())?
                .filter(|until| *until >= from && (*until - today).num_days() <= MAX_DEPUTY_DAYS);
            let until = until
                .ok_or_else(|| Error::invalid("until", format!("`until` is a day from {from} on, within a year")))?;
            deputy = Some((other, from, until));
        }
        let mut handover = Handover { dry_run: is_dry_run, ..Handover::default() };
        for Dataset { fqn, owner, steward, .. } in tables_of(&mut write, &email, &body.tables).await? {
            let facts = write
                .command(&fqn, actor, Command::NameDeputy { person: email.clone(), deputy: deputy.clone() })
                .await?;
            let other = deputy.as_ref().map(|(other, ..)| other.email.clone());
            if facts.policy.needs_three_people() && other.is_some() && [owner, steward].contains(&other) {
                handover.warnings.push(format!(
                    "the deputy would be both owner and steward of {fqn}, and can take only one step of an approval"
                ));
            }
            handover.reassigned.push(fqn.to_string());
        }
        finish(write, handover).await
    }

    /// Hands a person's tables to a successor.
    pub async fn reassign(&self, actor: &Actor, email: &str, body: Succession, is_dry_run: bool) -> Result<Handover> {
        let email = own_or_administered(actor, email)?;
        body.successor.as_ref().ok_or_else(|| Error::invalid("successor", "name the person who takes the tables"))?;
        let mut write = self.writes.begin().await?;
        let handover = hand_over(&mut write, actor, &email, body).await?;
        finish(write, Handover { dry_run: is_dry_run, ..handover }).await
    }

    /// Closes an account. Each certified table that it owns is at risk until it has a new owner.
    pub async fn leave(&self, admin: &Actor, email: &str, body: Succession, is_dry_run: bool) -> Result<Handover> {
        authorize(admin, Right::Administer, "close an account")?;
        let mut write = self.writes.begin().await?;
        let email = active(&mut write.transaction, "email", email).await?.email;
        if email == admin.email {
            return Err(Error::invalid("email", "another admin must close your account, so that one is always left"));
        }
        write.transaction.close_account(&email, write.moment.now).await?;
        write.note(&admin.email, Event::AccountClosed { email: email.clone() }).await?;
        let handover = hand_over(&mut write, admin, &email, body).await?;
        for dataset in write.transaction.datasets().await?.into_iter().filter(|dataset| dataset.involves(&email)) {
            let mut facts = write.settled(&dataset.fqn).await?;
            write.record(&mut facts, &admin.email, Event::PersonLeft { email: email.clone() }).await?;
            write.settled(&dataset.fqn).await?;
        }
        finish(write, Handover { dry_run: is_dry_run, ..handover }).await
    }
}

/// Frees a closed address for a new account. Its holder may be another person, who must not inherit any table.
pub(super) async fn reopen(write: &mut WriteTransaction<'_>, by: &str, email: &str) -> Result<()> {
    let held = tables_of(write, email, &[]).await?;
    if !held.is_empty() {
        let some = words::listed(held.iter().take(3).map(|dataset| &dataset.fqn));
        let message = format!(
            "{email} has left, and is still named on {}, such as {some}; hand those over first",
            words::counted(held.len() as u64, "table")
        );
        return Err(Error::conflict(ErrorCode::AlreadyExists, message));
    }
    let is_known = |dataset: &Dataset| {
        dataset.departed.iter().any(|person| person == email)
            || dataset.exceptions.iter().any(|granted| granted.account.as_deref() == Some(email))
    };
    for dataset in write.transaction.datasets().await?.into_iter().filter(is_known) {
        let mut facts = write.settled(&dataset.fqn).await?;
        write.record(&mut facts, by, Event::PersonReturned { email: email.to_owned() }).await?;
    }
    Ok(write.transaction.reopen_account(email).await?)
}

fn own_or_administered(actor: &Actor, email: &str) -> Result<String> {
    let email = input::email("email", email)?;
    if email != actor.email {
        authorize(actor, Right::Administer, "pass on another person's tables")?;
    }
    Ok(email)
}

async fn finish(write: WriteTransaction<'_>, handover: Handover) -> Result<Handover> {
    if !handover.dry_run {
        write.commit().await?;
    }
    Ok(handover)
}

async fn hand_over(write: &mut WriteTransaction<'_>, actor: &Actor, email: &str, body: Succession) -> Result<Handover> {
    let (successor, mut handover) =
        (other_person(write, "successor", body.successor.as_deref(), email).await?, Handover::default());
    for Dataset { fqn, .. } in tables_of(write, email, &body.tables).await? {
        let Some(successor) = successor.clone() else {
            handover.warnings.push(format!("{fqn} needs someone in their place"));
            continue;
        };
        let facts = write.command(&fqn, actor, Command::HandOver { person: email.to_owned(), successor }).await?;
        if facts.policy.needs_three_people() && facts.dataset.owner == facts.dataset.steward {
            handover
                .warnings
                .push(format!("{fqn} now has one person as owner and steward, which its policy does not allow"));
        }
        handover.reassigned.push(fqn.to_string());
    }
    Ok(handover)
}

async fn other_person(
    write: &mut WriteTransaction<'_>,
    field: &'static str,
    other: Option<&str>,
    email: &str,
) -> Result<Option<Actor>> {
    match person(&mut write.transaction, field, other).await? {
        Some(other) if other == email => Err(Error::invalid(field, format!("the {field} must be another person"))),
        Some(other) => active(&mut write.transaction, field, &other).await.map(Some),
        None => Ok(None),
    }
}

/// The tables that name a person as their owner or steward: the `chosen` ones, or else all. A former name is no table.
async fn tables_of(write: &mut WriteTransaction<'_>, email: &str, chosen: &[String]) -> Result<Vec<Dataset>> {
    write.transaction.account(email).await?.ok_or_else(|| Error::not_found(format!("{email} has no account")))?;
    let mut all = write.transaction.datasets().await?;
    all.retain(|dataset| dataset.renamed_to.is_none() && !dataset.is_removed);
    all.retain(|dataset| [&dataset.owner, &dataset.steward].into_iter().flatten().any(|named| named == email));
    let keys = chosen.iter().map(|name| Ok(input::fqn("tables", name)?.key())).collect::<Result<Vec<_>>>()?;
    if let Some(other) = keys.iter().find(|key| all.iter().all(|dataset| dataset.fqn.key() != **key)) {
        return Err(Error::invalid("tables", format!("{email} is not the owner or the steward of {other}")));
    }
    all.retain(|dataset| keys.is_empty() || keys.contains(&dataset.fqn.key()));
    Ok(all)
}
