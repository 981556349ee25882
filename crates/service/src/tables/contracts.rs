//! Loads the contract of a table.

use hallmark_contract::Contract;
use hallmark_governance::{Facts, Fqn};
use hallmark_text::words;

use crate::tables::Tables;
use crate::{Error, Result};

impl Tables {
    /// Parses a contract, and finds the index of the table `fqn` in it.
    pub(crate) async fn load_contract(&self, text: &str, fqn: &Fqn) -> Result<(Contract, usize)> {
        let former_names = self.map.get().table(&fqn.key()).map(|known| known.former_names.clone()).unwrap_or_default();
        self.load_renamed(text, fqn, &former_names).await
    }

    /// A renamed table's contract may still describe it under a former name.
    pub(super) async fn load_renamed(&self, text: &str, fqn: &Fqn, former_names: &[Fqn]) -> Result<(Contract, usize)> {
        let (text, limits) = (text.to_owned(), self.config.limits);
        let contract = tokio::task::spawn_blocking(move || Contract::load(&text, &limits)).await??;
        let position = table_in(&contract, fqn)
            .or_else(|error| former_names.iter().find_map(|name| table_in(&contract, name).ok()).ok_or(error))?;
        Ok((contract, position))
    }

    /// The text of a table's contract and the table's position in it, if it has one that loads.
    pub(crate) async fn contract_of(&self, facts: &Facts) -> Result<Option<(String, usize)>> {
        let Some(version) = &facts.dataset.contract else { return Ok(None) };
        let text = self.text(&mut self.store.read().await?, &version.digest).await?;
        Ok(self.load_contract(&text, &facts.dataset.fqn).await.ok().map(|(_, position)| (text, position)))
    }
}

/// The index of the table `fqn` in a contract.
pub fn table_in(contract: &Contract, fqn: &Fqn) -> Result<usize> {
    let names: Vec<_> = contract.described().map(|(_, table)| table.name.as_str()).collect();
    let named = contract
        .table_named(&fqn.table)
        .or_else(|| contract.table_named(&format!("{}.{}", fqn.schema, fqn.table)))
        .or_else(|| contract.table_named(&fqn.to_string()));
    match named.or((names.len() == 1).then_some(0)) {
        Some(position) => Ok(position),
        None if names.is_empty() => Err(Error::invalid("schema", "the contract describes no table")),
        None => Err(Error::invalid(
            "schema",
            format!("the contract describes {}, and not `{}`", words::quoted(names), fqn.table),
        )),
    }
}
