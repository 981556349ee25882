//! Reading and writing tables' tags: Unity Catalog's own, and a marked part of a comment in PostgreSQL.

use std::collections::BTreeMap;
use std::ops::Range;

use hallmark_measure::tags::{COMMENT, ENDORSEMENT, Relation, Retagged, Retagging, Tagged, Tags};

use crate::link::Row;
use crate::{Answer, Database, Engine, Result, failure};

const MARK: &str = "[Hallmark: ";

impl Database {
    /// The tables of these names, in any schema and letter case; with none, all.
    pub fn tagged(&mut self, names: &[String]) -> Result<Vec<Tagged>> {
        let among = |column: &str| {
            let names: Vec<_> = names.iter().map(|name| format!("lower({})", self.dialect.string(name))).collect();
            if names.is_empty() { "true".to_owned() } else { format!("lower({column}) IN ({})", names.join(", ")) }
        };
        let sql = match self.address.engine {
            Engine::Postgres => format!(
                "SELECT nspname, relname, relkind::text, '{COMMENT}', obj_description(c.oid, 'pg_class') FROM pg_class c \
                 JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND {}",
                among("relname")
            ),
            Engine::Databricks => format!(
                "SELECT t.table_schema, t.table_name, t.table_type, g.tag_name, g.tag_value FROM {} t LEFT JOIN {} g \
                 ON g.schema_name = t.table_schema AND g.table_name = t.table_name WHERE {}",
                self.qualified(&["information_schema", "tables"]),
                self.qualified(&["information_schema", "table_tags"]),
                among("t.table_name")
            ),
            other => return Err(failure(format!("{} has no tags that Hallmark can read", other.name()))),
        };
        let (mut all, only) = (BTreeMap::new(), self.address.schema.as_deref().map(str::to_lowercase));
        for row in self.ask_openly(&sql)?.rows {
            let [Some(schema), Some(table), Some(kind), tag, value] = <[_; 5]>::try_from(row).unwrap_or_default()
            else {
                continue;
            };
            if schema == "information_schema" || only.as_ref().is_some_and(|only| *only != schema.to_lowercase()) {
                continue;
            }
            let value = match self.address.engine {
                Engine::Postgres => value.and_then(|comment| {
                    Some(comment[marked(&comment)?][MARK.len()..].trim_end_matches(']').to_owned())
                }),
                _ => Some(value.unwrap_or_default()),
            };
            let new = Tagged { schema: schema.clone(), table: table.clone(), kind: relation(&kind), tags: Tags::new() };
            all.entry((schema, table)).or_insert(new).tags.extend(tag.zip(value));
        }
        Ok(all.into_values().collect())
    }

    /// Only gives the statements, unless the database was opened to write.
    pub fn retag(&mut self, change: &Retagging) -> Retagged {
        let planned =
            if self.address.engine == Engine::Postgres { self.commenting(change) } else { Ok(self.altering(change)) };
        let (statements, mut errors) = planned.map_or_else(|error| (Vec::new(), vec![error]), |own| (own, Vec::new()));
        if self.options.writes {
            errors.extend(statements.iter().filter_map(|sql| self.ask_openly(sql).err()));
            errors.extend(self.session.commit().err().map(Into::into));
        }
        Retagged { statements, error: errors.first().map(ToString::to_string) }
    }

    /// These statements read no row, so all that the engine says of one may be told.
    fn ask_openly(&mut self, sql: &str) -> Result<Answer> {
        self.session.ask(sql, self.patience()).map_err(|fault| failure(fault.told(true)))
    }

    /// The endorsement takes a privilege of its own, so it has a statement of its own. It is the first to go and the last
    /// to come.
    fn altering(&self, Retagging { table, set, unset }: &Retagging) -> Vec<String> {
        let (text, own) = (|text: &str| self.dialect.string(text), self.qualified(&[&table.schema, &table.table]));
        let kind = keyword(if table.kind == Relation::ForeignTable { Relation::Table } else { table.kind });
        let statements = |of_endorsement: bool| {
            let is_meant = |tag: &String| (tag == ENDORSEMENT) == of_endorsement;
            let set: Vec<_> = set
                .iter()
                .filter(|(tag, _)| is_meant(tag))
                .map(|(tag, value)| format!("{} = {}", text(tag), text(value)))
                .collect();
            let unset: Vec<_> = unset.iter().filter(|tag| is_meant(tag)).map(|tag| text(tag)).collect();
            let given = [("SET", set), ("UNSET", unset)].into_iter().filter(|(_, tags)| !tags.is_empty());
            given
                .map(|(verb, tags)| format!("ALTER {kind} {own} {verb} TAGS ({})", tags.join(", ")))
                .collect::<Vec<_>>()
        };
        let endorses = set.get(ENDORSEMENT).is_some_and(|value| value == "certified");
        [statements(!endorses), statements(endorses)].concat()
    }

    /// The comment is read again under the lock that changing it takes, so that no edit of a person's is lost.
    fn commenting(&mut self, Retagging { table, set, .. }: &Retagging) -> Result<Vec<String>> {
        let own = self.qualified(&[&table.schema, &table.table]);
        if self.options.writes && table.kind == Relation::Table {
            self.ask_openly(&format!("LOCK TABLE ONLY {own} IN SHARE UPDATE EXCLUSIVE MODE"))?;
        }
        let read =
            self.ask_openly(&format!("SELECT obj_description({}::regclass, 'pg_class')", self.dialect.string(&own)))?;
        let comment = read.rows.into_iter().flat_map(Row::into_iter).flatten().next().unwrap_or_default();
        let comment = Some(merged(&comment, set.get(COMMENT).map(String::as_str))).filter(|own| !own.is_empty());
        let comment = comment.map_or("NULL".to_owned(), |text| self.dialect.string(&text));
        Ok(vec![format!("COMMENT ON {} {own} IS {comment}", keyword(table.kind))])
    }
}

/// A comment with our part replaced, added on a line of its own, or taken out.
fn merged(comment: &str, ours: Option<&str>) -> String {
    let ours = ours.map(|text| format!("{MARK}{text}]"));
    match (marked(comment), ours) {
        // Copies of it go, since an old one could say `certified`.
        (Some(old), Some(ours)) => format!("{}{ours}{}", &comment[..old.start], merged(&comment[old.end..], None)),
        (Some(old), None) => {
            let before = &comment[..old.start];
            format!("{}{}", before.strip_suffix('\n').unwrap_or(before), merged(&comment[old.end..], None))
        }
        (None, Some(ours)) if comment.is_empty() => ours,
        (None, Some(ours)) => format!("{comment}\n{ours}"),
        (None, None) => comment.to_owned(),
    }
}

/// Where our part is. It has no bracket or line break within it.
fn marked(comment: &str) -> Option<Range<usize>> {
    comment.match_indices(MARK).find_map(|(start, _)| {
        let end = start + 1 + comment[start + 1..].find(['[', ']', '\n'])?;
        comment[end..].starts_with(']').then_some(start..end + 1)
    })
}

fn relation(kind: &str) -> Relation {
    match kind {
        "v" | "VIEW" | "METRIC_VIEW" => Relation::View,
        "m" | "MATERIALIZED_VIEW" => Relation::MaterializedView,
        "f" | "FOREIGN" => Relation::ForeignTable,
        "STREAMING_TABLE" => Relation::StreamingTable,
        _ => Relation::Table,
    }
}

fn keyword(kind: Relation) -> &'static str {
    match kind {
        Relation::Table => "TABLE",
        Relation::View => "VIEW",
        Relation::MaterializedView => "MATERIALIZED VIEW",
        Relation::ForeignTable => "FOREIGN TABLE",
        Relation::StreamingTable => "STREAMING TABLE",
    }
}

#[cfg(test)]
mod tests {
    use super::merged;

    #[test]
    fn taking_our_part_out_leaves_a_comment_as_it_was() {
        for own in ["", "Orders.", "Two\nlines\n", "  spaces ", "[draft] ünï", "[Hallmark: never closed\nand on]"] {
            let with = merged(&merged(own, Some("certified")), Some("revoked"));
            assert!(with.ends_with("[Hallmark: revoked]") && !with.contains("certified"), "{with}");
            assert_eq!(merged(&with, None), own);
        }
    }

    #[test]
    fn our_part_is_replaced_where_it_stands_and_its_copies_go() {
        assert_eq!(merged("a [Hallmark: old] b\n[Hallmark: older]\nc", Some("new")), "a [Hallmark: new] b\nc");
    }
}
