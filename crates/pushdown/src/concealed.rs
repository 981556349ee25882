//! What Trino's access control conceals from the account. A check of some rows, or of masked values, proves nothing.

use hallmark_measure::SourceError;

use crate::catalog::Table;
use crate::link::{Fault, Policies};
use crate::{Database, Result, failure};

const UNTOLD: &str = "Trino does not tell whether it filters rows or masks columns for this account";

impl Database {
    /// Refuses a table of which rows are concealed, and marks the columns that are masked.
    pub(crate) fn find_concealed(&mut self, table: &mut Table) -> Result<()> {
        let names: Vec<_> = table.columns.iter().map(|(name, _)| self.dialect.quote(name)).collect();
        let Some(policies) = self.policies_on(&table.from, &names)? else {
            table.notes.push(UNTOLD.to_owned());
            return Ok(());
        };
        if let Some(own) = policies.filtered.first() {
            return Err(failure(format!("a row filter on `{own}` would hide rows from this account")));
        }
        // It is not told which of a view's columns are made from that one.
        if let Some(own) = policies.masked_below.first() {
            return Err(masked(own));
        }
        table.notes.extend(policies.masked.iter().map(|own| masked(own).to_string()));
        table.masked = policies.masked;
        Ok(())
    }

    /// Fails if a query reads a column that is masked.
    pub(crate) fn refuse_masked(&mut self, query: &str) -> Result<()> {
        let policies = self.policies_of(&format!("* FROM ({query}) answer"))?.ok_or_else(|| failure(UNTOLD))?;
        policies.masked.first().map_or(Ok(()), |own| Err(masked(own)))
    }

    /// Only a column that is asked for is told of. One that is refused is left out, since no check can read it either.
    fn policies_on(&mut self, from: &str, columns: &[String]) -> Result<Option<Policies>, Fault> {
        let select = |columns: &[String]| format!("{} FROM {from}", [columns, &["1".to_owned()]].concat().join(", "));
        match self.policies_of(&select(columns)) {
            Err(Fault::Refused { .. }) if !columns.is_empty() => {}
            told => return told,
        }
        let Some(mut all) = self.policies_of(&select(&[]))? else { return Ok(None) };
        let mut refused = vec![columns];
        while let Some(columns) = refused.pop() {
            for half in columns.chunks(columns.len().div_ceil(2)).filter(|_| columns.len() > 1) {
                match self.policies_of(&select(half)) {
                    Err(Fault::Refused { .. }) => refused.push(half),
                    told => all.masked.extend(told?.ok_or_else(|| Fault::refused(UNTOLD))?.masked),
                }
            }
        }
        Ok(Some(all))
    }

    /// Of a statement that is planned, and reads no row.
    fn policies_of(&mut self, selection: &str) -> Result<Option<Policies>, Fault> {
        self.session.ask(&format!("SELECT {selection} LIMIT 0"), self.patience())?;
        self.session.policies()
    }
}

pub(crate) fn masked(column: &str) -> SourceError {
    failure(format!("`{column}` is masked for this account, so its values cannot be measured"))
}
