//! Publishes to Databricks' Unity Catalog, which has tags and a built-in check mark.

mod import;
mod schedule;

use std::collections::BTreeMap;

use hallmark_governance::{Fqn, TrustLevel};
use hallmark_measure::SourceError;
use hallmark_text::names;

use crate::{Importer, Listing, Relation, Retagging, SqlCatalog, SqlSession, TagSet, Tagged, Tags, is_among};

/// The tag behind Unity Catalog's own check mark.
const ENDORSEMENT: &str = "system.certification_status";
const STATUS: &str = "certification_status";
const CERTIFIED_BY: &str = "certified_by";
const CERTIFIED_DATE: &str = "certified_date";
const DUE: &str = "recertification_due";
const OWNER: &str = "data_owner";
const REFRESH: &str = "sla_refresh";
/// `false` on a sign-off, and otherwise absent.
const MEASURED: &str = "certification_measured";
/// The `schema.table` that the tags were written for. A table keeps its tags when it is renamed.
const TABLE: &str = "certified_table";
const ALL: [&str; 9] = [STATUS, ENDORSEMENT, CERTIFIED_BY, CERTIFIED_DATE, DUE, OWNER, REFRESH, MEASURED, TABLE];
const MAX_CHARACTERS: usize = 255;

pub(crate) struct Unity;

impl SqlCatalog for Unity {
    fn scheme(&self) -> &'static str {
        "databricks"
    }

    fn tags(&self, listing: &Listing) -> Tags {
        let endorsement = match listing.trust {
            TrustLevel::Certified => Some("certified"),
            TrustLevel::Deprecated | TrustLevel::Revoked => Some("deprecated"),
            _ => None,
        };
        let all = [
            (STATUS, Some(listing.trust.to_string())),
            (ENDORSEMENT, endorsement.map(str::to_owned)),
            (CERTIFIED_BY, listing.approved_by.clone()),
            (CERTIFIED_DATE, listing.approved_on.map(|day| day.to_string())),
            (DUE, listing.review_due.map(|day| day.to_string())),
            (OWNER, listing.dataset.owner.clone()),
            (REFRESH, listing.dataset.refresh.as_ref().map(schedule::schedule)),
            (MEASURED, listing.is_sign_off.then(|| "false".to_owned())),
            (TABLE, Some(marker(&listing.dataset.fqn))),
        ];
        let fit = |value: String| {
            value.chars().filter(|c| !c.is_control()).take(MAX_CHARACTERS).collect::<String>().trim().to_owned()
        };
        all.into_iter().filter_map(|(tag, value)| Some((tag.to_owned(), fit(value?)))).collect()
    }

    fn status_tags(&self) -> &'static [&'static str] {
        &[ENDORSEMENT, STATUS]
    }

    fn claimed(&self, fqn: &Fqn, found: &Tags, wanted: &Tags) -> TagSet {
        let is_renamed = found.get(TABLE).is_some_and(|named| *named != marker(fqn));
        let from_old_name = found.clone().into_iter().filter(|(tag, _)| is_renamed && ALL.contains(&tag.as_str()));
        // For a table that Hallmark certifies, the check mark follows the badge, whoever wrote it.
        let is_not_green = wanted.get(STATUS).is_some_and(|status| status == "signed_off" || status == "at_risk");
        from_old_name.chain(is_not_green.then(|| (ENDORSEMENT.to_owned(), "certified".to_owned()))).collect()
    }

    fn read(&self, session: &mut dyn SqlSession, names: &[String]) -> Result<Vec<Tagged>, SourceError> {
        let sql = format!(
            "SELECT t.table_schema, t.table_name, t.table_type, g.tag_name, g.tag_value FROM {} t LEFT JOIN {} g \
             ON g.schema_name = t.table_schema AND g.table_name = t.table_name WHERE {}",
            session.qualified(&["information_schema", "tables"]),
            session.qualified(&["information_schema", "table_tags"]),
            is_among(session, "t.table_name", names)
        );
        let mut tables = BTreeMap::new();
        for row in session.run(&sql)? {
            let Ok([Some(schema), Some(table), Some(kind), tag, value]) = <[_; 5]>::try_from(row) else { continue };
            let kind = match kind.as_str() {
                "VIEW" | "METRIC_VIEW" => Relation::View,
                "MATERIALIZED_VIEW" => Relation::MaterializedView,
                "STREAMING_TABLE" => Relation::StreamingTable,
                _ => Relation::Table,
            };
            let untagged = Tagged { schema: schema.clone(), table: table.clone(), kind, tags: Tags::new() };
            tables.entry((schema, table)).or_insert(untagged).tags.extend(tag.zip(Some(value.unwrap_or_default())));
        }
        Ok(tables.into_values().collect())
    }

    /// The check mark's tag needs its own privilege, so it gets its own statement. It is removed first and set last.
    fn statements(
        &self,
        session: &mut dyn SqlSession,
        change: &Retagging,
        _: bool,
    ) -> Result<Vec<String>, SourceError> {
        let Retagging { table, set, unset } = change;
        let (name, kind) = (session.qualified(&[&table.schema, &table.table]), table.kind.keyword());
        let statements = |for_endorsement: bool| {
            let is_meant = |tag: &String| (tag == ENDORSEMENT) == for_endorsement;
            let assignment =
                |(tag, value): (&String, &String)| format!("{} = {}", session.string(tag), session.string(value));
            let set: Vec<_> = set.iter().filter(|(tag, _)| is_meant(tag)).map(assignment).collect();
            let unset: Vec<_> = unset.iter().filter(|tag| is_meant(tag)).map(|tag| session.string(tag)).collect();
            let needed = [("SET", set), ("UNSET", unset)].into_iter().filter(|(_, tags)| !tags.is_empty());
            needed
                .map(|(verb, tags)| format!("ALTER {kind} {name} {verb} TAGS ({})", tags.join(", ")))
                .collect::<Vec<_>>()
        };
        let endorses = set.get(ENDORSEMENT).is_some_and(|value| value == "certified");
        Ok([statements(!endorses), statements(endorses)].concat())
    }

    fn importer(&self) -> Option<Importer> {
        Some(import::certification)
    }
}

fn marker(fqn: &Fqn) -> String {
    names::fold(&format!("{}.{}", fqn.schema, fqn.table)).chars().take(MAX_CHARACTERS).collect()
}
