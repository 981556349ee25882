//! All that a survey keeps about one table.

use hallmark_contract::Server;
use hallmark_contract::draft::{self, Draft, Link, TableProfile};
use hallmark_measure::{CatalogEntry, Mask, TableName};
use serde::{Deserialize, Serialize};

use crate::{Finding, Profiled, Relationship, SensitiveColumn};

/// Records are stored, so only add fields, with defaults.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub finding: Finding,
    pub(crate) entry: CatalogEntry,
    /// The account that the query history shows to write the table most often.
    pub(crate) writer: Option<String>,
    /// From the last time that the table could be read.
    pub(crate) profiled: Option<Profiled>,
    /// For a view, the keys of all the tables that the names in its definition could mean.
    #[serde(default)]
    pub(crate) may_read: Vec<String>,
    /// The links that have been measured since then.
    pub(crate) tried: Vec<Link>,
    /// Whether this survey, and not an earlier one, read the table.
    #[serde(skip)]
    pub(crate) is_fresh: bool,
}

impl Record {
    /// The table's draft contract, if it has been read. The arguments are as in [`Draft`].
    pub fn draft(&self, name: &str, server: Option<&Server>, mask: &Mask, home: &str) -> Option<String> {
        Some(draft::contract(&Draft { name, server, mask, home }, std::slice::from_ref(self.profile()?)))
    }

    pub(crate) fn name(&self) -> TableName {
        TableName { schema: self.finding.table_fqn.schema.clone(), table: self.finding.table_fqn.table.clone() }
    }

    pub(crate) fn profile(&self) -> Option<&TableProfile> {
        self.profiled.as_ref().map(|profiled| &profiled.profile)
    }

    /// Brings the finding up to date with the profile.
    pub(crate) fn report_profile(&mut self) {
        let (finding, Some(Profiled { profile, .. })) = (&mut self.finding, &self.profiled) else { return };
        finding.rows = Some(profile.rows);
        finding.key = profile.key.iter().map(|position| profile.columns[*position].column.name.clone()).collect();
        (finding.relationships, finding.sensitive) = Default::default();
        for column in &profile.columns {
            finding.relationships.extend(column.parent.as_ref().map(|parent| Relationship {
                column: column.column.name.clone(),
                to: format!("{}.{}.{}", parent.table.schema, parent.table.table, parent.column),
                orphans: parent.orphans,
            }));
            finding.sensitive.extend(column.sensitive.clone().map(|sensitive| SensitiveColumn {
                column: column.column.name.clone(),
                classification: sensitive.classification,
                evidence: sensitive.evidence,
            }));
        }
    }
}
