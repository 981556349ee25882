//! Compares a folder of contracts with the server, and applies it.

use std::collections::{BTreeSet, HashMap};

use hallmark_contract::{Contract, RuleChange, Table};
use hallmark_governance::{Actor, Facts, Fqn, Right, authorize};
use hallmark_lineage::derived::TextFile;
use hallmark_proof::sha256;
use hallmark_text::{names, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Contracts;
use crate::writes::transaction::WriteTransaction;
use crate::{Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ContractFolder {
    pub files: Vec<TextFile>,
    /// The source of the tables, where their names do not say.
    pub source: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct FolderPlan {
    /// False for a plan, and if there are errors.
    pub applied: bool,
    pub tables: Vec<PlannedTable>,
    /// What is wrong with each file that cannot be applied.
    pub errors: Vec<String>,
    /// The tables in the same schemas that have a contract on the server, and none in the folder. They keep it.
    pub only_on_server: Vec<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct PlannedTable {
    pub table_fqn: String,
    pub path: String,
    pub action: PlannedAction,
    pub certified: bool,
    /// Against the contract in force, the gravest first.
    pub changes: Vec<RuleChange>,
    /// The author of a proposal that this replaces or withdraws.
    pub replaces_proposal_by: Option<String>,
    /// The certified tables and the dashboards that are downstream, and the people who rely on any of these.
    pub certified_downstream: Vec<String>,
    pub dashboards: Vec<String>,
    pub people: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlannedAction {
    /// The table gets its first contract.
    Create,
    /// The contract takes effect at once.
    Update,
    /// The contract waits for the table's owner.
    Propose,
    AlreadyProposed,
    Unchanged,
}

/// The tables that the server knows, by their names in lower case.
type Known = HashMap<String, Vec<Fqn>>;

impl Contracts {
    /// Saves every contract or, if one is faulty or `is_dry_run` is set, none. Each is saved as by `put_contract`.
    pub async fn apply_folder(&self, actor: &Actor, folder: ContractFolder, is_dry_run: bool) -> Result<FolderPlan> {
        authorize(actor, Right::BuildAny, "plan or apply contracts")?;
        folder.source.iter().try_for_each(|name| self.sources.named(name).map(drop))?;
        let (known, limits) = (self.known_tables(folder.source.as_deref()).await?, self.config.limits);
        let load = move |file: TextFile| (Contract::load(&file.text, &limits), file);
        let loaded: Vec<_> = tokio::task::spawn_blocking(move || folder.files.into_iter().map(load).collect()).await?;
        let mut plan =
            FolderPlan { applied: false, tables: Vec::new(), errors: Vec::new(), only_on_server: Vec::new() };
        let (mut write, mut paths) = (self.writes.begin().await?, HashMap::new());
        for (contract, file) in &loaded {
            let contract = match contract {
                Ok(contract) if contract.described().next().is_some() => contract,
                faulty => {
                    let cause =
                        faulty.as_ref().map_or_else(ToString::to_string, |_| "it describes no table".to_owned());
                    plan.errors.push(format!("{}: {cause}", file.path));
                    continue;
                }
            };
            for (position, table) in contract.described() {
                let planned = match self.table_meant(&known, contract, table) {
                    Ok(fqn) if let Some((_, first)) = paths.insert(fqn.key(), (fqn.clone(), &file.path)) => {
                        Err(Error::invalid("files", format!("{first} describes {fqn} too")))
                    }
                    Ok(fqn) => self.plan_table(&mut write, actor, &fqn, file, (contract, position)).await,
                    Err(cause) => Err(Error::invalid("files", cause)),
                };
                match planned {
                    Ok(planned) => plan.tables.push(planned),
                    Err(Error::Refused(refusal)) => plan.errors.push(format!("{}: {refusal}", file.path)),
                    Err(error) => return Err(error),
                }
            }
        }
        let schema = |fqn: &Fqn| [&fqn.source, &fqn.schema].map(|part| names::fold(part));
        let schemas: BTreeSet<_> = paths.values().map(|(fqn, _)| schema(fqn)).collect();
        let others = write.map.tables().filter(|table| table.is_checked && schemas.contains(&schema(&table.fqn)));
        plan.only_on_server =
            others.filter(|table| !paths.contains_key(&table.fqn.key())).map(|table| table.fqn.to_string()).collect();
        plan.applied = !is_dry_run && plan.errors.is_empty();
        if plan.applied {
            write.commit().await?;
        }
        Ok(plan)
    }

    async fn known_tables(&self, source: Option<&str>) -> Result<Known> {
        let (map, mut known) = (self.tables.map.get(), Known::new());
        let mut all = self.sources.listed_now(source).await?;
        all.extend(map.tables().map(|table| Fqn::clone(&table.fqn)));
        all.retain(|fqn| source.is_none_or(|source| names::fold(source) == names::fold(&fqn.source)));
        for fqn in all.into_iter().rev() {
            let alike = known.entry(names::fold(&fqn.table)).or_default();
            alike.extend((!alike.iter().any(|other| other.key() == fqn.key())).then_some(fqn));
        }
        Ok(known)
    }

    /// A table's `physicalName` and the contract's `id` may each give its schema, or its source and schema.
    fn table_meant(&self, known: &Known, contract: &Contract, table: &Table) -> Result<Fqn, String> {
        let parts = |name: &str| match name.parse::<Fqn>() {
            Ok(fqn) => [fqn.source, fqn.schema, fqn.table].map(|part| names::fold(&part)).to_vec(),
            Err(_) if known.contains_key(&names::fold(name)) => vec![names::fold(name)],
            Err(_) => name.splitn(2, '.').map(names::fold).collect(),
        };
        let (stored, id) = (parts(&table.physical_name), parts(&contract.id));
        let is_source = |name: &String| {
            self.settings().source(name).is_some()
                || known.values().flatten().any(|fqn| names::fold(&fqn.source) == *name)
        };
        let is_place = id.len() > stored.len() && id.ends_with(&stored) && (id.len() == 2 || is_source(&id[0]));
        let wanted = if is_place { id } else { stored };
        let fits = |fqn: &&Fqn| [&fqn.source, &fqn.schema, &fqn.table].map(|part| names::fold(part)).ends_with(&wanted);
        let (name, alike) = (wanted.join("."), wanted.last().and_then(|name| known.get(name)));
        match alike.into_iter().flatten().filter(fits).collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            [] if let Some(alike) = alike => Err(format!("there is no table `{name}`, only {}", words::listed(alike))),
            [] => Err(format!("there is no table `{name}`; {}", names::hint(&name, known.keys().map(String::as_str)))),
            ref several => {
                Err(format!("`{name}` could mean {}; give one of them as the contract's `id`", words::listed(several)))
            }
        }
    }

    async fn plan_table(
        &self,
        write: &mut WriteTransaction<'_>,
        actor: &Actor,
        fqn: &Fqn,
        file: &TextFile,
        (contract, position): (&Contract, usize),
    ) -> Result<PlannedTable> {
        let Facts { dataset: before, .. } = write.settled(fqn).await?;
        let (digest, after) =
            (sha256(&file.text), self.put_in(write, actor, fqn, (&file.text, contract, position), None).await?.dataset);
        let mut changes = Vec::new();
        if let Some(version) = before.contract.as_ref().filter(|version| version.digest != digest)
            && let Ok((old, old_position)) =
                self.tables.load_contract(&self.tables.text(&mut write.transaction, &version.digest).await?, fqn).await
        {
            changes = hallmark_contract::changes((&old, old_position), (contract, position));
            changes.sort_by_key(|change| change.effect);
        }
        let action = match &before.contract {
            None => PlannedAction::Create,
            Some(version) if version.digest == digest => PlannedAction::Unchanged,
            _ if before.proposal.as_ref().is_some_and(|proposal| proposal.digest == digest) => {
                PlannedAction::AlreadyProposed
            }
            _ if after.contract.is_some_and(|version| version.digest == digest) => PlannedAction::Update,
            _ => PlannedAction::Propose,
        };
        let below = if changes.is_empty() { Vec::new() } else { write.map.graph.impact(&fqn.key(), None) };
        let is_certified = |name: &str| write.map.table(name).is_some_and(|table| table.is_certified);
        let mut people = BTreeSet::new();
        if !changes.is_empty() {
            let consumers = write
                .transaction
                .consumers(fqn)
                .await?
                .into_iter()
                .chain(write.map.downstream_consumers(fqn, write.moment.now));
            people.extend(consumers.map(|consumer| consumer.account).chain(before.people_and(None)));
        }
        Ok(PlannedTable {
            table_fqn: fqn.to_string(),
            path: file.path.clone(),
            action,
            certified: before.certified().is_some(),
            changes,
            replaces_proposal_by: before
                .proposal
                .filter(|old| after.proposal.as_ref() != Some(old))
                .map(|old| old.author),
            certified_downstream: below
                .iter()
                .map(|affected| affected.dataset.clone())
                .filter(|name| is_certified(name))
                .collect(),
            dashboards: below
                .iter()
                .filter(|affected| !["table", "external"].contains(&&*affected.kind))
                .map(|affected| affected.dataset.clone())
                .collect(),
            people: people.into_iter().collect(),
        })
    }
}
