//! A table's contract, and changes to it.

use hallmark_contract::Contract;
use hallmark_governance::{Actor, Command, ContractVersion, Dataset, Fqn, Status};
use hallmark_measure::{encoding, words};
use hallmark_proof::sha256;
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{App, DatasetView, Error, Renewal, Result};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ContractView {
    pub table_fqn: String,
    /// The contract in force.
    #[serde(flatten)]
    pub version: ContractVersion,
    pub text: String,
    /// A change to the rules of a certified table, which waits for its owner.
    pub proposal: Option<ProposalView>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ProposalView {
    #[serde(flatten)]
    pub version: ContractVersion,
    pub text: String,
    pub changes: Vec<RuleChange>,
}

/// A rule that is added, removed or changed.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct RuleChange {
    pub id: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// The digest of the proposal that the owner saw. The acceptance is refused if it has changed.
    pub digest: Option<String>,
    pub reviewer_notes: Option<String>,
}

impl App {
    pub async fn put_contract(&self, actor: &Actor, name: &str, body: &[u8]) -> Result<ContractView> {
        let fqn = self.resolve_or_admit("fqn", name).await?;
        let text = encoding::decode(body)
            .map_err(|cause| Error::invalid("body", format!("the contract cannot be read: {cause}")))?;
        let (contract, position) = self.load_contract(&text, &fqn).await?;
        let mut ledger = self.ledger().await?;
        let digest = sha256(&text);
        ledger.transaction.keep_text(&digest, &text).await?;
        let facts =
            ledger.command(&fqn, actor, Command::PutContract { digest, rules: contract.rules_digest.clone() }).await?;
        ledger.commit().await?;

        let mut view = self.contract_view(&mut self.store.read().await?, &facts.dataset).await?;
        if contract.table_named(&fqn.table).is_none() {
            view.warnings
                .push(format!("the contract's table `{}` is taken to be {fqn}", contract.tables[position].name));
        }
        if view.proposal.is_some() {
            view.warnings.push(
                "the table is certified, so it stays under its approved rules until its owner accepts these".to_owned(),
            );
        }
        Ok(view)
    }

    pub async fn contract(&self, name: &str) -> Result<ContractView> {
        let fqn = self.resolve("fqn", name).await?;
        let mut transaction = self.store.read().await?;
        let dataset = self.facts_of(&mut transaction, &fqn).await?.dataset;
        self.contract_view(&mut transaction, &dataset).await
    }

    /// Puts a proposal in force, measures the table under it and, if it passes, issues a certificate that cites it.
    pub async fn accept_contract(&self, actor: &Actor, name: &str, body: Acceptance) -> Result<DatasetView> {
        let fqn = self.resolve("fqn", name).await?;
        let mut ledger = self.ledger().await?;
        let facts = ledger.command(&fqn, actor, Command::AcceptContract { digest: body.digest }).await?;
        ledger.commit().await?;
        if let Some(own) =
            facts.dataset.certification.filter(|own| own.status == Status::Certified && facts.is_in_source)
        {
            self.run_and_wait(actor, name).await?;
            // Accepting a change is not the periodic review, so the review's date stays.
            let due = own.next_review_date.map(|due| due.max(self.moment().today()).to_string());
            match self
                .renew(
                    actor,
                    &own.cert_id,
                    Renewal { reviewer_notes: body.reviewer_notes, next_review_date: due, ..Renewal::default() },
                )
                .await
            {
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.dataset(name).await
    }

    /// Reads a contract, and finds the table in it that is this dataset.
    pub(crate) async fn load_contract(&self, text: &str, fqn: &Fqn) -> Result<(Contract, usize)> {
        let (text, limits) = (text.to_owned(), self.config.limits);
        let contract = tokio::task::spawn_blocking(move || Contract::load(&text, &limits)).await??;
        let names: Vec<_> = contract.described().map(|(_, table)| table.name.as_str()).collect();
        let named =
            contract.table_named(&fqn.table).or_else(|| contract.table_named(&format!("{}.{}", fqn.schema, fqn.table)));
        match named.or((names.len() == 1).then_some(0)) {
            Some(position) => Ok((contract, position)),
            None if names.is_empty() => Err(Error::invalid("schema", "the contract describes no table")),
            None => Err(Error::invalid(
                "schema",
                format!("the contract describes {}, and not `{}`", words::quoted(names), fqn.table),
            )),
        }
    }

    async fn contract_view(&self, transaction: &mut Transaction, dataset: &Dataset) -> Result<ContractView> {
        let version =
            dataset.contract.clone().ok_or_else(|| Error::not_found(format!("{} has no contract", dataset.fqn)))?;
        let text = transaction.text(&version.digest).await?;
        let mut proposal = None;
        if let Some(version) = dataset.proposal.clone() {
            let proposed = transaction.text(&version.digest).await?;
            let (before, after) = (
                self.load_contract(&text, &dataset.fqn).await?.0,
                self.load_contract(&proposed, &dataset.fqn).await?.0,
            );
            proposal = Some(ProposalView { version, text: proposed, changes: changes(&before, &after) });
        }
        Ok(ContractView { table_fqn: dataset.fqn.to_string(), version, text, proposal, warnings: Vec::new() })
    }
}

fn changes(before: &Contract, after: &Contract) -> Vec<RuleChange> {
    let (before, after) = (before.definitions(), after.definitions());
    let ids: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let owned = |definition: Option<&&str>| definition.map(|definition| (*definition).to_owned());
    let change =
        |id: &&str| RuleChange { id: (*id).to_owned(), before: owned(before.get(id)), after: owned(after.get(id)) };
    ids.into_iter().map(change).filter(|change| change.before != change.after).collect()
}
