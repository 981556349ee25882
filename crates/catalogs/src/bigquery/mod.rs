//! Publishes to a BigQuery table's labels. A label is a short word, so it cannot hold a link.

use std::sync::LazyLock;

use hallmark_governance::Fqn;
use hallmark_measure::SourceError;
use regex::Regex;

use crate::{Listing, Relation, Retagging, SqlCatalog, SqlSession, TagSet, Tagged, Tags, is_among};

const PREFIX: &str = "hallmark_";
/// One label of `[STRUCT("key", "value"), ...]`. Neither part can hold a quote.
static LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""([^"]*)", *"([^"]*)""#).expect("the pattern is fixed"));

pub(crate) struct BigQueryLabels;

impl SqlCatalog for BigQueryLabels {
    fn scheme(&self) -> &'static str {
        "bigquery"
    }

    fn tags(&self, listing: &Listing) -> Tags {
        let all = [
            ("badge", Some(listing.trust.to_string())),
            ("reason", listing.reasons.first().map(|code| code.name().to_owned())),
            ("review_due", listing.review_due.map(|day| day.to_string())),
        ];
        all.into_iter().filter_map(|(name, value)| Some((format!("{PREFIX}{name}"), value?))).collect()
    }

    fn claimed(&self, _: &Fqn, found: &Tags, _: &Tags) -> TagSet {
        found.clone().into_iter().filter(|(key, _)| key.starts_with(PREFIX)).collect()
    }

    fn read(&self, session: &mut dyn SqlSession, names: &[String]) -> Result<Vec<Tagged>, SourceError> {
        let mut tables = Vec::new();
        for dataset in session.schemas()? {
            tables.extend(read_dataset(session, &dataset, names)?);
        }
        Ok(tables)
    }

    /// The statement replaces all labels, so it reads the others again just before.
    fn statements(
        &self,
        session: &mut dyn SqlSession,
        change: &Retagging,
        _: bool,
    ) -> Result<Vec<String>, SourceError> {
        let Retagging { table, set, unset } = change;
        let alike = read_dataset(session, &table.schema, std::slice::from_ref(&table.table))?;
        let Some(Tagged { mut tags, .. }) = alike.into_iter().find(|now| now.table == table.table) else {
            return Ok(Vec::new());
        };
        tags.retain(|key, _| !unset.contains(key));
        tags.extend(set.clone());
        let labels: Vec<_> =
            tags.iter().map(|(key, value)| format!("({}, {})", session.string(key), session.string(value))).collect();
        let name = session.qualified(&[&table.schema, &table.table]);
        Ok(vec![format!("ALTER {} {name} SET OPTIONS (labels = [{}])", table.kind.keyword(), labels.join(", "))])
    }
}

fn read_dataset(session: &mut dyn SqlSession, dataset: &str, names: &[String]) -> Result<Vec<Tagged>, SourceError> {
    let sql = format!(
        "SELECT t.table_name, t.table_type, o.option_value FROM {0}.INFORMATION_SCHEMA.TABLES t \
         LEFT JOIN {0}.INFORMATION_SCHEMA.TABLE_OPTIONS o ON o.table_name = t.table_name AND o.option_name = 'labels' WHERE {1}",
        session.qualified(&[dataset]),
        is_among(session, "t.table_name", names)
    );
    let table = |row: Vec<Option<String>>| {
        let [table, kind, labels] = <[_; 3]>::try_from(row).ok()?.map(Option::unwrap_or_default);
        let tags = LABEL.captures_iter(&labels).map(|label| (label[1].to_owned(), label[2].to_owned())).collect();
        Some(Tagged { schema: dataset.to_owned(), table, kind: Relation::of_standard_name(&kind), tags })
    };
    Ok(session.run(&sql)?.into_iter().filter_map(table).collect())
}
