//! Reads and replaces a table's contract, and accepts or rejects proposed changes.

use chrono::{DateTime, Utc};
use hallmark_contract::{ColumnReport, Contract, Outline};
use hallmark_governance::ErrorCode;
use hallmark_governance::{
    Actor, Approval, Command, ContractVersion, Entry, Event, Facts, Right, Subject, Trigger, Triggered, authorize,
};
use hallmark_proof::sha256;
use hallmark_store::{LogFilter, Transaction};
use hallmark_text::encoding;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::contracts::Contracts;
use crate::datasets::views::DatasetView;
use crate::{Error, Result, input};

use hallmark_contract::ColumnOutline;

use crate::writes::transaction::WriteTransaction;
use hallmark_contract::RuleChange;
use hallmark_governance::Fqn;

const WITHHELD: &str = "# This contract is not shown: it lists the values of a column that you may not see.\n";
const MAX_EARLIER_PROPOSALS: usize = 10;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ContractView {
    pub table_fqn: String,
    /// The contract in force.
    #[serde(flatten)]
    pub version: ContractVersion,
    pub text: String,
    /// A change to the rules of a certified table, which waits for its owner.
    pub proposal: Option<ProposalView>,
    /// The latest proposals that were rejected, replaced, or ended by a downgrade, newest first.
    pub earlier_proposals: Vec<EarlierProposal>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct EarlierProposal {
    pub digest: String,
    pub by: String,
    pub at: DateTime<Utc>,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ProposalView {
    #[serde(flatten)]
    pub version: ContractVersion,
    pub text: String,
    pub changes: Vec<RuleChange>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// The digest of the contract that the owner saw. The acceptance is refused if the proposal has changed.
    pub digest: Option<String>,
    /// For a schedule, the `at` of the proposal that the owner saw. The acceptance is refused if it has changed.
    pub proposed_at: Option<String>,
    pub reviewer_notes: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rejection {
    /// The digest of the contract that the caller saw. The rejection is refused if the proposal has changed.
    pub digest: Option<String>,
    /// For a schedule, the `at` of the proposal that the caller saw. The rejection is refused if it has changed.
    pub proposed_at: Option<String>,
    pub reason: Option<String>,
}

impl Contracts {
    pub async fn put_contract(&self, actor: &Actor, name: &str, body: &[u8]) -> Result<ContractView> {
        self.replace_contract(actor, name, body, None).await
    }

    /// Saves a contract. `seen`, if given, must be the digest of the proposal, else of the contract, else empty.
    pub async fn replace_contract(
        &self,
        actor: &Actor,
        name: &str,
        body: &[u8],
        seen: Option<&str>,
    ) -> Result<ContractView> {
        let fqn = self.sources.resolve_or_external("fqn", name).await?;
        let text = encoding::decode(body)
            .map_err(|cause| Error::invalid("body", format!("the contract cannot be read: {cause}")))?;
        authorize(actor, Right::WriteRules(&self.tables.current_facts(&fqn).await?.0), "write a contract")?;
        let (contract, position) = self.tables.load_contract(&text, &fqn).await?;
        let (mut write, digest) = (self.writes.begin().await?, sha256(&text));
        let facts = self.put_in(&mut write, actor, &fqn, (&text, &contract, position), seen).await?;
        write.commit().await?;

        let mut view = self.contract_view(&mut self.store.read().await?, actor, &facts).await?;
        if contract.table_named(&fqn.table).is_none() {
            view.warnings
                .push(format!("the contract's table `{}` is taken to be {fqn}", contract.tables[position].name));
        }
        if view.version.digest != digest {
            view.warnings.push(
                match facts.dataset.certified() {
                    Some(_) => {
                        "the table is certified, so it stays under its approved rules until its owner accepts these"
                    }
                    None => "this loosens a classification, so it is a proposal until the table's owner accepts it",
                }
                .to_owned(),
            );
        }
        Ok(view)
    }

    /// Saves a contract as part of a write. It comes with its text, and with the table's position in it.
    pub(crate) async fn put_in(
        &self,
        write: &mut WriteTransaction<'_>,
        actor: &Actor,
        fqn: &Fqn,
        (text, contract, position): (&str, &Contract, usize),
        seen: Option<&str>,
    ) -> Result<Facts> {
        let digest = sha256(text);
        write.transaction.keep_text(&digest, text).await?;
        let Facts { outline: in_force, dataset, .. } = write.settled(fqn).await?;
        let proposed = match &dataset.proposal {
            Some(proposal) => Some(
                self.tables.outline_of(&self.tables.text(&mut write.transaction, &proposal.digest).await?, fqn).await,
            ),
            None => None,
        };
        let newest = dataset.proposal.map(|version| *version).or(dataset.contract);
        if seen.is_some_and(|seen| seen != newest.map(|version| version.digest).unwrap_or_default()) {
            return Err(Error::conflict(
                ErrorCode::StaleRevision,
                "someone has changed the contract since you opened it",
            ));
        }
        let loosens = |before: Option<&Outline>| {
            before.is_some_and(|before| !before.declassified_in(&contract.outline(position)).is_empty())
        };
        let put = Command::PutContract {
            digest,
            rules: contract.rules_digest_of(position),
            declassifies: loosens(in_force.as_deref()),
            declassifies_proposal: loosens(proposed.as_deref()),
        };
        write.command(fqn, actor, put).await
    }

    pub async fn contract(&self, reader: &Actor, name: &str) -> Result<ContractView> {
        let (facts, _) = self.tables.current_facts(&self.sources.resolve("fqn", name).await?).await?;
        self.contract_view(&mut self.store.read().await?, reader, &facts).await
    }

    /// The text of a contract, or [`WITHHELD`] if it lists the values of a column whose cells the reader may not see.
    /// Those who may edit the contract, and auditors, read it all.
    pub(crate) async fn text_for(
        &self,
        transaction: &mut Transaction,
        reader: &Actor,
        facts: &Facts,
        digest: &str,
    ) -> Result<String> {
        let (text, dataset) = (self.tables.text(transaction, digest).await?, &facts.dataset);
        if reader.exports() || authorize(reader, Right::WriteRules(facts), "").is_ok() {
            return Ok(text);
        }
        let sees_rows = reader.may_read(facts, self.moment()).is_ok();
        let (mask, outline) =
            (self.datasets.mask_for(reader, facts), self.tables.outline_of(&text, &dataset.fqn).await);
        let is_hidden = |column: &ColumnOutline| column.has_listed_values && (!sees_rows || mask.hides(&column.stored));
        Ok(if outline.is_unreadable || outline.columns.iter().any(is_hidden) { WITHHELD.to_owned() } else { text })
    }

    /// Puts a proposal in force, measures the table under it and, if it passes, issues a certificate that cites it.
    pub async fn accept(&self, actor: &Actor, name: &str, subject: Subject, body: Acceptance) -> Result<DatasetView> {
        let (fqn, reviewer_notes) =
            (self.sources.resolve("fqn", name).await?, input::text("reviewer_notes", body.reviewer_notes.as_deref())?);
        let mut write = self.writes.begin().await?;
        let before = write.settled(&fqn).await?.outline;
        let facts =
            write.command(&fqn, actor, Command::Accept { subject, seen: body.digest.or(body.proposed_at) }).await?;
        write.commit().await?;
        let mut warnings = Vec::new();
        if let Some(cert) = facts.dataset.certified().filter(|_| facts.is_in_source && facts.dataset.contract.is_some())
        {
            self.runs.spawn_run(&facts, &actor.email).await?.1.await??;
            // Whoever accepts has seen this change, but not any other cause of an open review.
            let (facts, _) = self.tables.current_facts(&fqn).await?;
            let is_answered = |cause: &Triggered| match (cause.trigger, subject) {
                (Trigger::SchemaChange, Subject::Contract) => describes_schema_change(before.as_deref(), &facts),
                (trigger, _) => trigger == Trigger::ReviewDate,
            };
            let approval =
                Approval { cert_id: cert.cert_id.clone(), reviewer_notes, keeps_clock: true, ..Approval::default() };
            match facts.dataset.certified().filter(|cert| cert.review.iter().all(is_answered)) {
                None => warnings.push("it has a review open, so it must be renewed by hand".to_owned()),
                Some(now) => match self
                    .certification
                    .act_on(
                        &cert.cert_id,
                        actor,
                        Command::Renew(Approval { revision: Some(now.revision), ..approval }),
                        None,
                    )
                    .await
                {
                    Ok(_) => {}
                    Err(Error::Refused(refusal)) => warnings.push(format!("it has not been renewed: {refusal}")),
                    Err(error) => return Err(error),
                },
            }
        }
        let mut view = self.datasets.dataset(name).await?;
        view.warnings.extend(warnings);
        Ok(view)
    }

    /// Rejects a proposal or, for its author, withdraws it.
    pub async fn drop_proposal(
        &self,
        actor: &Actor,
        name: &str,
        subject: Subject,
        body: Rejection,
    ) -> Result<DatasetView> {
        let (fqn, reason) = (self.sources.resolve("fqn", name).await?, input::text("reason", body.reason.as_deref())?);
        self.datasets
            .commit_command(
                self.writes.begin().await?,
                &fqn,
                actor,
                Command::DropProposal { subject, reason, seen: body.digest.or(body.proposed_at) },
            )
            .await
    }

    async fn earlier_proposals(
        &self,
        transaction: &mut Transaction,
        reader: &Actor,
        facts: &Facts,
    ) -> Result<Vec<EarlierProposal>> {
        let dataset = &facts.dataset;
        let filter =
            LogFilter { fqn: Some(dataset.fqn.clone()), ..LogFilter::of_kinds(&["contract_proposed", "contract_set"]) };
        let (mut seen, mut ended): (Vec<_>, _) =
            (dataset.proposal.iter().map(|proposal| proposal.digest.clone()).collect(), Vec::new());
        for (_, entry) in transaction.entries_where(&filter, u64::MAX, u64::MAX).await? {
            let Entry { at, actor, event, .. } = serde_json::from_str(&entry)?;
            let digest = event.text().unwrap_or_default().to_owned();
            if matches!(event, Event::ContractProposed { .. })
                && !seen.contains(&digest)
                && ended.len() < MAX_EARLIER_PROPOSALS
            {
                ended.push(EarlierProposal {
                    text: self.text_for(transaction, reader, facts, &digest).await?,
                    digest: digest.clone(),
                    by: actor,
                    at,
                });
            }
            seen.push(digest);
        }
        Ok(ended)
    }

    pub(crate) async fn contract_view(
        &self,
        transaction: &mut Transaction,
        reader: &Actor,
        facts: &Facts,
    ) -> Result<ContractView> {
        let dataset = &facts.dataset;
        let version =
            dataset.contract.clone().ok_or_else(|| Error::not_found(format!("{} has no contract", dataset.fqn)))?;
        let text = self.text_for(transaction, reader, facts, &version.digest).await?;
        let (mut proposal, mut warnings) = (None, Vec::new());
        if let Some(version) = dataset.proposal.as_deref().cloned() {
            let proposed = self.text_for(transaction, reader, facts, &version.digest).await?;
            let load = |text| self.tables.load_contract(text, &dataset.fqn);
            let is_withheld = text == WITHHELD || proposed == WITHHELD;
            let mut changes = Vec::new();
            if !is_withheld {
                let (before, after) = (load(&text).await?, load(&proposed).await?);
                changes = hallmark_contract::changes((&before.0, before.1), (&after.0, after.1));
            }
            warnings = self.policy_warnings(facts, &self.tables.text(transaction, &version.digest).await?).await;
            proposal = Some(ProposalView { version, text: proposed, changes });
        }
        let earlier_proposals = self.earlier_proposals(transaction, reader, facts).await?;
        Ok(ContractView { table_fqn: dataset.fqn.to_string(), version, text, proposal, earlier_proposals, warnings })
    }
}

/// Whether the accepted contract adds, drops or retypes every column that has changed since the last approval, so that
/// whoever accepted it has seen the change. `before` is the contract that it replaced.
fn describes_schema_change(before: Option<&Outline>, facts: &Facts) -> bool {
    let (Some(approved), Some(now)) = (&facts.evidence.approved, &facts.evidence.latest) else { return false };
    let described = |outline: Option<&Outline>, name: &str| {
        outline?.column(name).map(|column| (column.logical, column.physical.clone()))
    };
    let is_alike = |old: &ColumnReport, new: &ColumnReport| {
        (&old.name, &old.data_type) == (&new.name, &new.data_type)
            && old.physical_type.as_ref().zip(new.physical_type.as_ref()).is_none_or(|(old, new)| old == new)
    };
    let lost = approved.columns.iter().filter(|old| !now.columns.iter().any(|new| is_alike(old, new)));
    let gained = now.columns.iter().filter(|new| !approved.columns.iter().any(|old| is_alike(old, new)));
    let is_redefined = approved.definition.is_some() && approved.definition != now.definition;
    !is_redefined
        && lost
            .chain(gained)
            .all(|column| described(before, &column.name) != described(facts.outline.as_deref(), &column.name))
}
