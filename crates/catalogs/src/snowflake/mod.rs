//! Publishes to Snowflake's own certification tag, and to a tag that holds the reason and the link.

use std::collections::BTreeMap;

use hallmark_governance::{Fqn, TrustLevel};
use hallmark_measure::SourceError;

use crate::{Listing, Mark, Relation, Retagging, SqlCatalog, SqlSession, TagSet, Tagged, Tags, is_among};

const STATUS: &str = "SNOWFLAKE.TAGS.CERTIFICATION_STATUS";
/// In the source's own database. An admin creates it.
const BADGE: &str = "HALLMARK.BADGE";
const MAX_CHARACTERS: usize = 256;
/// The only view of tags that does not lag takes one table, so a statement asks it this many times.
const TABLES_IN_A_READ: usize = 50;

pub(crate) struct SnowflakeTags;

impl SqlCatalog for SnowflakeTags {
    fn scheme(&self) -> &'static str {
        "snowflake"
    }

    fn tags(&self, listing: &Listing) -> Tags {
        let status = match listing.trust {
            TrustLevel::Certified => Some("CERTIFIED"),
            TrustLevel::AtRisk | TrustLevel::Recommended => Some("IN REVIEW"),
            TrustLevel::Deprecated | TrustLevel::Revoked => Some("DEPRECATED"),
            TrustLevel::SignedOff | TrustLevel::Uncertified => None,
        };
        let badge = (BADGE.to_owned(), Mark::of_table(listing).text_within(MAX_CHARACTERS));
        status.map(|status| (STATUS.to_owned(), status.to_owned())).into_iter().chain([badge]).collect()
    }

    fn status_tags(&self) -> &'static [&'static str] {
        &[STATUS]
    }

    /// A table that has Hallmark's tag, even through a rename or a clone, has its status from Hallmark too.
    fn claimed(&self, _: &Fqn, found: &Tags, _: &Tags) -> TagSet {
        found.clone().into_iter().filter(|_| found.contains_key(BADGE)).collect()
    }

    fn read(&self, session: &mut dyn SqlSession, names: &[String]) -> Result<Vec<Tagged>, SourceError> {
        let sql = format!(
            "SELECT table_schema, table_name, IFF(is_iceberg = 'YES', 'ICEBERG TABLE', table_type) AS table_type FROM {} \
             WHERE table_schema <> 'INFORMATION_SCHEMA' AND {}",
            session.qualified(&["INFORMATION_SCHEMA", "TABLES"]),
            is_among(session, "table_name", names)
        );
        let table = |row: Vec<Option<String>>| {
            let [schema, table, kind] = <[_; 3]>::try_from(row).ok()?.map(Option::unwrap_or_default);
            Some(Tagged { schema, table, kind: Relation::of_standard_name(&kind), tags: Tags::new() })
        };
        let mut tables: Vec<_> = session.run(&sql)?.into_iter().filter_map(table).collect();
        for some in tables.chunks_mut(TABLES_IN_A_READ) {
            let select = |(position, table): (usize, &Tagged)| {
                format!(
                    "SELECT {position}, tag_schema, tag_name, tag_value FROM TABLE({}.TAG_REFERENCES({}, 'table')) WHERE level = 'TABLE'",
                    session.qualified(&["INFORMATION_SCHEMA"]),
                    session.string(&session.qualified(&[&table.schema, &table.table]))
                )
            };
            let sql = some.iter().enumerate().map(select).collect::<Vec<_>>().join(" UNION ALL ");
            let mut by_position: BTreeMap<_, _> =
                some.iter_mut().enumerate().map(|(at, table)| (at.to_string(), table)).collect();
            for row in session.run(&sql)? {
                let Ok([Some(position), Some(schema), Some(name), value]) = <[_; 4]>::try_from(row) else { continue };
                let tag = [STATUS, BADGE]
                    .into_iter()
                    .find(|tag| tag.trim_start_matches("SNOWFLAKE.") == format!("{schema}.{name}"));
                if let Some((table, tag)) = by_position.get_mut(&position).zip(tag) {
                    table.tags.insert(tag.to_owned(), value.unwrap_or_default());
                }
            }
        }
        Ok(tables)
    }

    /// Each tag needs its own privilege, so each gets its own statement.
    fn statements(
        &self,
        session: &mut dyn SqlSession,
        change: &Retagging,
        _: bool,
    ) -> Result<Vec<String>, SourceError> {
        let Retagging { table, set, unset } = change;
        let alter = format!("ALTER {} {}", table.kind.keyword(), session.qualified(&[&table.schema, &table.table]));
        let name = |tag: &str| if tag == BADGE { session.qualified(&["HALLMARK", "BADGE"]) } else { STATUS.to_owned() };
        let unset = unset.iter().rev().map(|tag| format!("{alter} UNSET TAG {}", name(tag)));
        Ok(unset
            .chain(set.iter().map(|(tag, value)| format!("{alter} SET TAG {} = {}", name(tag), session.string(value))))
            .collect())
    }
}
