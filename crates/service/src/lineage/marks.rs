//! What people say about the graph: which datasets are origins, which jobs are gone, and what has been replaced.

use hallmark_governance::{Actor, Event, Fqn, Refusal, Role, Trigger};
use hallmark_lineage::{Claim, Name};
use hallmark_measure::names;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ledger::Ledger;
use crate::{App, Error, Result, input, people};

#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OriginChange {
    /// Each an FQN, the name of a source, or a URL that is or starts the names of datasets outside the sources.
    #[serde(default)]
    pub names: Vec<String>,
    /// Also every source and seed of the dbt projects.
    #[serde(default)]
    pub offered: bool,
    /// False takes the marks away.
    pub origin: Option<bool>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct OriginsView {
    pub origins: Vec<String>,
    /// The sources and seeds of dbt projects that are not origins.
    pub offered: Vec<String>,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Migration {
    /// What was replaced: an FQN, the name of a source, or a URL.
    pub name: String,
    pub reason: String,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Forgetting {
    /// As a table's lineage names it: `namespace/name`.
    pub job: String,
    pub reason: String,
}

/// The tables that something has had an effect on.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Tables {
    pub tables: Vec<String>,
}

impl App {
    pub fn origins(&self) -> OriginsView {
        let graph = self.map.get().graph;
        OriginsView { origins: graph.marked_origins(), offered: graph.offered() }
    }

    pub async fn mark_origins(&self, admin: &Actor, change: OriginChange) -> Result<OriginsView> {
        people::must_administer(admin, "mark origins")?;
        if change.names.is_empty() && !change.offered {
            return Err(Error::invalid("names", "name a dataset or a source, or take those that are `offered`"));
        }
        let mut scopes = if change.offered { self.origins().offered } else { Vec::new() };
        for name in &change.names {
            scopes.push(self.scope("names", name).await?);
        }
        let mut ledger = self.ledger().await?;
        ledger.mark_origins(admin, &scopes, change.origin != Some(false)).await?;
        ledger.commit().await?;
        Ok(self.origins())
    }

    /// Opens a review of each certified table below a source system that has been replaced.
    pub async fn declare_migration(&self, actor: &Actor, body: Migration) -> Result<Tables> {
        let (scope, reason) = (self.scope("name", &body.name).await?, input::required("reason", &body.reason)?);
        let mut ledger = self.ledger().await?;
        let map = ledger.map.clone();
        let below = map.graph.below(&scope).ok_or_else(|| Error::not_found(format!("no lineage names {scope}")))?;
        let is_reviewer = !actor.is_service && (actor.has(Role::Steward) || actor.has(Role::Owner));
        if !is_reviewer && map.table(&scope).is_none_or(|known| !known.people.contains(&actor.email)) {
            return Err(Refusal::forbidden("only a steward or an owner may declare a migration").into());
        }
        let certified = below.into_iter().filter_map(|key| map.table(key)).filter(|known| known.is_certified);
        let (certified, detail) =
            (certified.map(|known| Fqn::clone(&known.fqn)).collect(), format!("{scope} was replaced: {reason}"));
        let tables = ledger.open_reviews(certified, &actor.email, Trigger::Declared, &detail).await?;
        ledger.commit().await?;
        Ok(Tables { tables })
    }

    /// Takes the edges of a job that no longer runs out of the graph, until it runs again.
    pub async fn forget_job(&self, admin: &Actor, body: Forgetting) -> Result<Tables> {
        people::must_administer(admin, "forget a job")?;
        let (reason, mut ledger, mut tables) =
            (input::required("reason", &body.reason)?, self.ledger().await?, Vec::new());
        let graph = ledger.map.graph.clone();
        for (subject, _) in graph.job_names().filter(|(_, name)| *name == body.job) {
            ledger.assert(subject, &admin.email, Claim::default()).await?;
            let job = graph.read_claim(subject).and_then(|claim| claim.into_owned().job);
            tables.extend(job.iter().flat_map(|job| &job.outputs).map(|output| graph.label(&output.name)));
        }
        if ledger.claims.is_empty() {
            let known: Vec<_> = graph.job_names().map(|(_, name)| name).collect();
            return Err(Error::not_found(format!(
                "there is no such job; {}",
                names::hint(&body.job, known.iter().map(String::as_str))
            )));
        }
        ledger.note(&admin.email, Event::JobForgotten { job: body.job, reason }).await?;
        ledger.commit().await?;
        Ok(Tables { tables })
    }

    /// A dataset, a source or the start of a URL, as the graph names it.
    async fn scope(&self, field: &'static str, text: &str) -> Result<String> {
        let text = input::required(field, text)?;
        match self.settings().source(&text) {
            Some(source) => Ok(source.name.clone()),
            None if text.contains("://") => Ok(self.map.get().graph.label(&Name::parse(&text))),
            None if self.map.get().graph.has(&text) || self.origins().origins.contains(&names::fold(&text)) => {
                Ok(text.trim().to_owned())
            }
            None if text.contains('.') => Ok(self.resolve_or_admit(field, &text).await?.to_string()),
            None if self.map.get().graph.below(&text).is_some() => Ok(text.trim().to_owned()),
            None => {
                let hint = names::hint(&text, self.settings().sources.iter().map(|source| source.name.as_str()));
                Err(Error::invalid(field, format!("`{text}` is no source, FQN or URL; {hint}")))
            }
        }
    }
}

impl Ledger<'_> {
    pub(crate) async fn mark_origins(&mut self, admin: &Actor, scopes: &[String], is_origin: bool) -> Result<()> {
        people::must_administer(admin, "mark origins")?;
        // A table that the graph does not have can be an origin too.
        self.reach_all();
        for scope in scopes {
            let claim = Claim { origin: is_origin.then(|| names::fold(scope)), ..Claim::default() };
            if self.assert(&format!("origin {}", names::fold(scope)), &admin.email, claim).await? {
                let (event, table_fqn) = (
                    Event::OriginMarked { name: scope.clone(), is_origin },
                    scope.parse::<Fqn>().ok().filter(|_| !scope.contains("://")),
                );
                self.append(&hallmark_governance::Entry {
                    at: self.moment.now,
                    actor: admin.email.clone(),
                    table_fqn,
                    event,
                })
                .await?;
            }
        }
        self.redraw().await?;
        let graph = &self.map.graph;
        match scopes.iter().find(|scope| {
            !is_origin && (graph.is_origin(scope) || graph.marked_origins().contains(&names::fold(scope)))
        }) {
            Some(scope) => Err(Error::conflict(
                "still_origin",
                format!("{scope} is an origin by another mark, or by the server's settings"),
            )),
            None => Ok(()),
        }
    }
}
