//! Taking over the certifications that Unity Catalog's tags tell of.

use chrono::{Months, NaiveDate};
use hallmark_governance::{Actor, Fqn};
use hallmark_measure::tags::{ENDORSEMENT, Tagged};
use hallmark_measure::{names, spelling};

use super::shown::{CERTIFIED_BY, CERTIFIED_DATE, DUE, OWNER, STATUS, of_another_table};
use crate::config::Showcase;
use crate::import::Row;
use crate::{App, Error, ImportView, Job, Result, people};

const FREQUENCIES: [(u32, &str); 3] = [(12, "yearly"), (6, "semiannual"), (3, "quarterly")];

impl App {
    /// As an import of a file with a row for each tagged table. It writes nothing to the catalog.
    pub async fn import_tags(&self, admin: &Actor, name: &str, is_dry_run: bool) -> Result<ImportView> {
        people::must_administer(admin, "import")?;
        let source = self.showing_source(name)?;
        if source.showcase() != Some(Showcase::Tags) {
            return Err(Error::conflict(
                "no_catalog",
                format!("`{}` is not Databricks, so it has no tags", source.name),
            ));
        }
        let tables: Vec<Tagged> =
            self.ask_catalog(Job::Tags { source: source.folder.clone(), names: Vec::new() }).await?;
        let (people, mut rows) = (self.people().await?, Vec::new());
        for table in tables {
            let fqn = Fqn::new(&source.name, &table.schema, &table.table);
            let is_ours = !self.store.read().await?.written_tags(&fqn).await?.is_empty()
                || !of_another_table(&table.tags, &fqn).is_empty();
            let row = row(rows.len() as u64 + 1, fqn, &table, &people, self.moment().today());
            rows.extend(row.filter(|_| !is_ours));
        }
        self.import_rows(admin, rows, is_dry_run).await
    }
}

/// A tag that cannot be used gives a warning, since nobody can mend a catalog as they would a file.
fn row(line: u64, fqn: Fqn, table: &Tagged, people: &[String], today: NaiveDate) -> Option<Row> {
    let tag = |name: &str| {
        table
            .tags
            .iter()
            .find(|(own, _)| names::fold(own) == name)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    };
    let (said, endorsed) = (tag(STATUS).map(names::fold), tag(ENDORSEMENT).map(names::fold));
    let mut warnings = Vec::new();
    // Where the two disagree, the less flattering is believed.
    let status = match (said.as_deref(), endorsed.as_deref()) {
        (Some("deprecated" | "revoked"), _) | (_, Some("deprecated")) => Some("deprecated"),
        (Some("certified"), _) | (None, Some("certified")) => Some("certified"),
        (None, None) if tag(OWNER).is_none() => return None,
        (other, _) => {
            warnings.extend(other.map(|other| format!("its status `{other}` is not imported")));
            None
        }
    };
    let owner = tag(OWNER).map(names::fold);
    if let Some(unknown) = owner.as_ref().filter(|owner| !people.contains(owner)) {
        warnings.push(format!("its owner is not imported: no person has the account {unknown}"));
    }
    let certified = |name: &str| tag(name).filter(|_| status == Some("certified"));
    let mut date = |name: &str, latest: NaiveDate| {
        let (text, read) =
            certified(name).map(|text| (text, spelling::date(text, None).filter(|day| *day <= latest)))?;
        warnings.extend(
            read.is_none().then(|| format!("its `{name}` is not imported: `{text}` is not a date that it could be")),
        );
        read
    };
    let (since, due) = (date(CERTIFIED_DATE, today), date(DUE, NaiveDate::MAX));
    // The longest that fits between those dates.
    let frequency = due.map(|due| {
        let fits =
            |(months, _): &&(u32, &str)| since.unwrap_or(today) + Months::new(*months) <= due.succ_opt().unwrap_or(due);
        FREQUENCIES.iter().find(fits).map_or("monthly", |(_, name)| name)
    });
    let cells = [
        ("status", status.map(str::to_owned)),
        ("owner", owner.filter(|owner| people.contains(owner))),
        ("certified_by", certified(CERTIFIED_BY).map(str::to_owned)),
        ("certified_on", since.map(|day| day.to_string())),
        ("next_review_date", due.map(|day| day.to_string())),
        ("review_frequency", frequency.map(str::to_owned)),
    ];
    Some(Row::of(line, fqn, &cells, warnings))
}
