//! Imports the certifications that a catalog's tags already hold.

use hallmark_catalogs::{Tagged, Tags};
use hallmark_governance::ErrorCode;
use hallmark_governance::{Actor, Fqn, Right, authorize};
use hallmark_warehouse::Job;

use crate::certification::import::{ImportView, Row};
use crate::publishing::Publishing;
use crate::{Error, Result};

impl Publishing {
    /// Works like a CSV import with a row for each tagged table. Writes nothing to the catalog.
    pub async fn import_tags(&self, admin: &Actor, name: &str, is_dry_run: bool) -> Result<ImportView> {
        authorize(admin, Right::Administer, "import")?;
        let (source, catalog) = self.with_catalog(name)?;
        let untagged =
            || Error::conflict(ErrorCode::NoCatalog, format!("the catalog of `{}` has no tags", source.name));
        let import = catalog.importer().ok_or_else(untagged)?;
        let tables: Vec<Tagged> =
            self.ask_catalog(Job::Tags { source: source.spec.clone(), names: Vec::new() }).await?;
        let (people, mut rows) = (self.identity.people().await?, Vec::new());
        for table in tables {
            let fqn = Fqn::new(&source.name, &table.schema, &table.table);
            let is_ours = !self.store.read().await?.written_tags(&fqn).await?.is_empty()
                || !catalog.claimed(&fqn, &table.tags, &Tags::new()).is_empty();
            if let Some(found) = import(&table.tags, &people, self.moment().today()).filter(|_| !is_ours) {
                rows.push(Row::of(rows.len() as u64 + 1, fqn, &found.cells, found.warnings));
            }
        }
        self.certification.import_rows(admin, rows, is_dry_run).await
    }
}
