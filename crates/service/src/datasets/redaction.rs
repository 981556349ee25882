//! Takes out of a report what its reader may not see. A cell keeps the rights and masks of the table that it came from,
//! as they are now, whether it stands in a sample or in a check's value.

use std::collections::HashMap;
use std::sync::Arc;

use hallmark_contract::{Check, CheckSample, Outline, Report};
use hallmark_governance::{Actor, Facts, Fqn, standing};
use hallmark_measure::Mask;

use crate::Result;
use crate::datasets::Datasets;

/// What someone who may see a table's rows sees of them.
struct View {
    mask: Mask,
    outline: Arc<Outline>,
}

/// By a table's name in the contract; `None` names the run's own. A table whose rows are closed to the reader is absent.
type Views = HashMap<Option<String>, View>;

impl Datasets {
    /// The reports are of the table `fqn`.
    pub(crate) async fn redact(&self, reader: &Actor, fqn: &Fqn, reports: &mut [Report]) -> Result<()> {
        let mut names = vec![None];
        for check in reports.iter().flat_map(|report| &report.checks) {
            names.extend(check.samples.iter().map(|sample| sample.table.clone()));
            names.extend(check.computed_from.iter().flatten().map(|cells| cells.table.clone()));
        }
        names.sort();
        names.dedup();
        let mut views = Views::new();
        for name in names {
            let (facts, moment) = self.tables.present(&self.table_meant(fqn, name.as_deref()).await?).await?;
            if reader.may_see_rows(&facts.dataset, standing(&facts, moment).stage, facts.readers.as_deref()).is_ok() {
                views.insert(
                    name,
                    View { mask: self.mask_for(reader, &facts), outline: facts.outline.unwrap_or_default() },
                );
            }
        }
        let is_granted = reader.is_reader(Some(self.settings().unmasked(fqn)));
        reports.iter_mut().flat_map(|report| &mut report.checks).for_each(|check| redact(check, &views, is_granted));
        Ok(())
    }

    pub(crate) fn mask_for(&self, reader: &Actor, facts: &Facts) -> Mask {
        reader.mask(facts, self.settings().unmasked(&facts.dataset.fqn))
    }

    /// The table that a rule of `owner` means by a name: its neighbour, one in another schema, or one named in full.
    async fn table_meant(&self, owner: &Fqn, name: Option<&str>) -> Result<Fqn> {
        let Some(name) = name else { return Ok(owner.clone()) };
        let neighbour = Fqn::new(&owner.source, &owner.schema, name);
        let in_schema = name.split_once('.').map(|(schema, table)| Fqn::new(&owner.source, schema, table));
        match name.parse().ok().or(in_schema) {
            Some(qualified) if self.store.read().await?.dataset(&neighbour).await?.is_none() => Ok(qualified),
            _ => Ok(neighbour),
        }
    }
}

fn redact(check: &mut Check, views: &Views, is_granted: bool) {
    let own_table = views.get(&None);
    let sees_value = match &check.computed_from {
        // It may have read another table, and does not say which.
        None if check.is_of_unknown_cells() && ["reconcile", "propagation", "sql"].contains(&&*check.kind) => {
            own_table.is_some() && is_granted
        }
        None => !check.shows_cells() || own_table.is_some_and(|view| view.mask.hides_nothing()),
        Some(all) => all.iter().all(|cells| {
            views.get(&cells.table).is_some_and(|view| cells.columns.iter().all(|column| !view.mask.hides(column)))
        }),
    };
    if own_table.is_none() || (check.is_of_unknown_cells() && !sees_value) {
        check.samples.clear();
    }
    if !sees_value {
        check.withhold_value();
    }
    check.samples.retain_mut(|sample| views.get(&sample.table).map(|view| view.mask_cells(sample)).is_some());
}

impl View {
    fn mask_cells(&self, sample: &mut CheckSample) {
        let hidden = sample.values.iter_mut().filter(|(heading, _)| self.mask.hides(self.outline.stored_name(heading)));
        hidden.flat_map(|(_, cell)| cell).for_each(|text| *text = Mask::TEXT.to_owned());
        // A partition's folder is named after its value.
        let folder = |part: &str| match part.split_once('=') {
            Some((before, _)) if self.mask.hides(before.rsplit(' ').next().unwrap_or(before)) => {
                format!("{before}={}", Mask::TEXT)
            }
            _ => part.to_owned(),
        };
        sample.at = sample.at.split('/').map(folder).collect::<Vec<_>>().join("/");
    }
}
