//! PostgreSQL has no tags, so the trust status goes in a `[Hallmark: ...]` part of the table's comment.

use hallmark_governance::{Fqn, TrustLevel};
use hallmark_measure::SourceError;

use crate::{Listing, Mark, Relation, Retagging, SqlCatalog, SqlSession, TagSet, Tagged, Tags, is_among, note};

/// The only tag. Its value is the text in the `[Hallmark: ...]` part.
const COMMENT: &str = "comment";

pub(crate) struct PostgresComments;

impl SqlCatalog for PostgresComments {
    fn scheme(&self) -> &'static str {
        "postgres"
    }

    fn tags(&self, listing: &Listing) -> Tags {
        let codes: Vec<_> = listing.reasons.iter().map(|code| code.name()).collect();
        let mut mark = Mark::of_table(listing);
        if listing.trust == TrustLevel::AtRisk {
            mark.headline = format!("at risk ({})", codes.join(", "));
        }
        Tags::from([(COMMENT.to_owned(), mark.text())])
    }

    /// Hallmark always owns the `[Hallmark: ...]` part, even after an edit or a rename.
    fn claimed(&self, _: &Fqn, found: &Tags, _: &Tags) -> TagSet {
        found.clone().into_iter().collect()
    }

    fn read(&self, session: &mut dyn SqlSession, names: &[String]) -> Result<Vec<Tagged>, SourceError> {
        let sql = format!(
            "SELECT nspname, relname, relkind::text, obj_description(c.oid, 'pg_class') FROM pg_class c \
             JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND {}",
            is_among(session, "relname", names)
        );
        let table = |row: Vec<Option<String>>| {
            let [schema, table, kind, comment] = <[_; 4]>::try_from(row).ok()?.map(Option::unwrap_or_default);
            let kind = match kind.as_str() {
                "v" => Relation::View,
                "m" => Relation::MaterializedView,
                "f" => Relation::ForeignTable,
                _ => Relation::Table,
            };
            let ours = note::found(&comment).map(str::to_owned);
            Some(Tagged {
                schema,
                table,
                kind,
                tags: ours.map(|text| (COMMENT.to_owned(), text)).into_iter().collect(),
            })
        };
        Ok(session.run(&sql)?.into_iter().filter_map(table).collect())
    }

    /// Reads the comment again under the lock that `COMMENT` takes, so that a concurrent edit is not lost.
    fn statements(
        &self,
        session: &mut dyn SqlSession,
        change: &Retagging,
        is_dry_run: bool,
    ) -> Result<Vec<String>, SourceError> {
        let (name, kind) = (session.qualified(&[&change.table.schema, &change.table.table]), change.table.kind);
        if !is_dry_run && kind == Relation::Table {
            session.run(&format!("LOCK TABLE ONLY {name} IN SHARE UPDATE EXCLUSIVE MODE"))?;
        }
        let read = session.run(&format!("SELECT obj_description({}::regclass, 'pg_class')", session.string(&name)))?;
        let comment = note::merged(
            &read.concat().pop().flatten().unwrap_or_default(),
            change.set.get(COMMENT).map(String::as_str),
        );
        let literal = if comment.is_empty() { "NULL".to_owned() } else { session.string(&comment) };
        Ok(vec![format!("COMMENT ON {} {name} IS {literal}", kind.keyword())])
    }
}
