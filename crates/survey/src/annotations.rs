//! Adds to a table's profile what people wrote about it, in the engine's comments or in dbt, and what lineage implies.

use hallmark_contract::draft::{ColumnProfile, Sensitive};
use hallmark_lineage::{ALL_COLUMNS, Graph};
use hallmark_text::names;

use crate::Record;

pub(crate) fn add_comments(Record { entry, profiled, .. }: &mut Record) {
    let Some(profile) = profiled.as_mut().map(|profiled| &mut profiled.profile) else { return };
    (profile.description, profile.tags) =
        (entry.comment.clone(), entry.comment.as_deref().map(tags_in).unwrap_or_default());
    for column in &mut profile.columns {
        let comment = entry.column_comments.get(&column.column.name);
        (column.description, column.tags) = (comment.cloned(), comment.map(|text| tags_in(text)).unwrap_or_default());
        if comment.is_some_and(|text| {
            text.split(|c: char| !c.is_alphanumeric()).any(|word| word == "PII")
                && !names::fold(text).contains("no pii")
        }) {
            mark(column, "confidential", "Its comment says PII.");
        }
        mark_if_tagged(column);
    }
}

pub(crate) fn annotate(record: &mut Record, graph: &Graph) {
    add_comments(record);
    let (key, owner) = (record.finding.table_fqn.key(), likely_owner(record, graph));
    (record.finding.likely_owner, record.finding.owner_evidence) = owner.clone().unzip();
    let Some(profile) = record.profiled.as_mut().map(|profiled| &mut profiled.profile) else { return };
    (profile.owner, profile.description) = (owner, profile.description.take().or(graph.description(&key)));
    let index = names::Index::new(profile.columns.iter().map(|column| column.column.name.as_str()));
    for described in graph.descriptions(&key) {
        add_tags(&mut profile.tags, &described.tags);
        for note in &described.column_notes {
            let Some(column) = index.find(&note.name).first().map(|position| &mut profile.columns[position]) else {
                continue;
            };
            column.description = column.description.take().or(note.text.clone());
            add_tags(&mut column.tags, &note.tags);
            if let Some(class) = note.sensitivity() {
                mark(column, class, "Its dbt project or a catalog classifies it.");
            }
            mark_if_tagged(column);
        }
    }
    record.finding.lineage.clear();
    for (name, sources) in graph.column_sources(&key) {
        let Some(column) = index.find(name).first().map(|position| &mut profile.columns[position]) else { continue };
        let named = |(table, column): &(&str, &str)| {
            if *column == ALL_COLUMNS { (*table).to_owned() } else { format!("{table}.{column}") }
        };
        let (sources, prefix): (Vec<_>, _) =
            (sources.iter().map(named).collect(), names::fold(&record.finding.table_fqn.source) + ".");
        column.sources = sources.iter().map(|name| name.strip_prefix(&prefix).unwrap_or(name).to_owned()).collect();
        record.finding.lineage.insert(column.column.name.clone(), sources);
    }
}

/// What people wrote comes before what the engine shows.
fn likely_owner(record: &Record, graph: &Graph) -> Option<(String, String)> {
    let commented =
        record.entry.comment.as_deref().and_then(|comment| after_label(comment, "owner:")?.split_whitespace().next());
    let candidates = [
        (commented.map(|owner| owner.trim_end_matches(['.', ',']).to_owned()), "The table's comment names them."),
        (
            graph.owners(&record.finding.table_fqn.key()).into_iter().next(),
            "Its dbt project, its pipeline or a catalog names them.",
        ),
        (record.writer.clone(), "This account writes it most often."),
        (record.entry.owner.clone(), "This account owns it in the database."),
    ];
    candidates.into_iter().find_map(|(owner, evidence)| Some((owner?, evidence.to_owned())))
}

/// A comment's `#words`, and what it lists after `tags:`.
fn tags_in(comment: &str) -> Vec<String> {
    let listed = after_label(comment, "tags:").into_iter().flat_map(|list| list.split(','));
    let marked = comment
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('#'))
        .filter(|tag| tag.starts_with(char::is_alphabetic));
    let mut tags = Vec::new();
    add_tags(
        &mut tags,
        &listed.chain(marked).map(|tag| tag.trim().trim_end_matches(['.', ',']).to_owned()).collect::<Vec<_>>(),
    );
    tags
}

/// The text after a label, in any letter case, up to a semicolon or the end of its line.
fn after_label<'a>(comment: &'a str, label: &str) -> Option<&'a str> {
    comment[comment.to_ascii_lowercase().find(label)? + label.len()..].split([';', '\n']).next()
}

fn add_tags(tags: &mut Vec<String>, more: &[String]) {
    for tag in more.iter().filter(|tag| !tag.is_empty()) {
        tags.extend((!tags.contains(tag)).then(|| tag.clone()));
    }
}

fn mark_if_tagged(column: &mut ColumnProfile) {
    if let Some(tag) = column.tags.iter().find(|tag| Sensitive::is_tag(tag)).cloned() {
        mark(column, "confidential", &format!("It is tagged {tag}."));
    }
}

fn mark(column: &mut ColumnProfile, classification: &str, evidence: &str) {
    if column.sensitive.is_none() {
        column.classify(Sensitive { classification: classification.to_owned(), evidence: evidence.to_owned() });
    }
}
