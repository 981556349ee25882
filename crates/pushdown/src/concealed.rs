//! What an engine's row filters and masks hide from the account. A check of some rows, or of masked values, proves nothing.

use hallmark_measure::{Exemption, SourceError, names};

use crate::catalog::Table;
use crate::link::{Fault, Policies};
use crate::snapshot::Pin;
use crate::{Database, Engine, Name, Result, failure};

const UNTOLD: &str = "Trino does not tell whether it filters rows or masks columns for this account";

/// What a catalog's information schema tells of row filters and column masks.
#[derive(Clone)]
pub(crate) enum Guarded {
    /// The schema and name, in lower case, of each table that has one.
    Tables(Vec<(String, String)>),
    /// It has no such schema, or the account may not read it.
    Untold,
}

impl Database {
    /// Refuses a table of which rows are or may be hidden, and marks the columns that are masked.
    pub(crate) fn exemption(&mut self, table: &mut Table, name: &Name, pin: &Pin) -> Result<Option<Exemption>> {
        let doubt = match table.engine {
            // With `row_security` off, a policy that would hide rows is an error.
            Engine::Postgres => None,
            Engine::Trino => self.trino_doubt(table)?,
            Engine::Spark | Engine::Databricks => match (self.guarded()?, table.engine) {
                _ if pin.is_guarded => Some("it has a row filter or a column mask"),
                (Guarded::Tables(all), _) if all.contains(&(names::fold(&name.schema), names::fold(&name.table))) => {
                    Some("it has a row filter or a column mask")
                }
                (Guarded::Tables(all), _) if pin.definition.is_some() && !all.is_empty() => {
                    Some("it is a view, in a catalog where tables have row filters or column masks")
                }
                (Guarded::Tables(_), _) => None,
                // Neither has row filters or masks of its own.
                (Guarded::Untold, engine) if engine == Engine::Spark || self.is_own_catalog("hive_metastore") => {
                    return Ok(None);
                }
                // Databricks reads no version of a table that has either.
                (Guarded::Untold, _) if pin.version.is_some() => None,
                (Guarded::Untold, _) => {
                    Some("the information schema does not tell whether it has a row filter or a column mask")
                }
            },
        };
        match doubt {
            None => Ok(Some(Exemption::Engine)),
            Some(_) if self.options.is_attested => Ok(Some(Exemption::Attested)),
            Some(doubt) => {
                let remedy = if self.options.is_confined {
                    "an admin can say so with `hallmark source attest`"
                } else {
                    "say so with --exempt"
                };
                Err(failure(format!(
                    "`{}` may hide data from this account: {doubt}. If the account is exempt, {remedy}",
                    name.table
                )))
            }
        }
    }

    fn guarded(&mut self) -> Result<Guarded> {
        if let Some(known) = &self.guarded {
            return Ok(known.clone());
        }
        let mut tables = Vec::new();
        for view in ["row_filters", "column_masks"] {
            // Releases of Databricks differ in the names of these columns.
            let answer = match self
                .session
                .ask(&format!("SELECT * FROM {}", self.qualified(&["information_schema", view])), self.patience())
            {
                Err(Fault::Refused { .. }) => return Ok(self.guarded.insert(Guarded::Untold).clone()),
                answer => answer?,
            };
            let found = answer.column(&["table_schema", "schema_name"]).into_iter().zip(answer.column(&["table_name"]));
            tables.extend(found.map(|(schema, table)| (names::fold(&schema), names::fold(&table))));
        }
        Ok(self.guarded.insert(Guarded::Tables(tables)).clone())
    }

    /// Why it is not known what Trino hides, if it is not.
    fn trino_doubt(&mut self, table: &mut Table) -> Result<Option<&'static str>> {
        let names: Vec<_> = table.columns.iter().map(|(name, _)| self.dialect.quote(name)).collect();
        let Some(policies) = self.policies_on(&table.from, &names)? else { return Ok(Some(UNTOLD)) };
        if let Some(filtered) = policies.filtered.first() {
            return Err(failure(format!("a row filter on `{filtered}` would hide rows from this account")));
        }
        // It is not told which of a view's columns are made from that one.
        if let Some(column) = policies.masked_below.first() {
            return Err(masked(column));
        }
        table.notes.extend(policies.masked.iter().map(|column| masked(column).to_string()));
        table.masked = policies.masked;
        Ok(None)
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
