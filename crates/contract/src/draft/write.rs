//! Writes a draft as YAML. A comment beside each rule gives its evidence.

use hallmark_measure::{DataType, ReadOptions, TableName};
use hallmark_text::words::{counted, duration, grouped};

use super::profile::{ColumnProfile, ENOUGH_ROWS, TableProfile};
use super::rhythm::Rhythm;
use super::{Draft, naming};
use crate::yaml::scalar;

/// The share of rows, in percent, that may repeat others in a table without a key.
const REPEATS: f64 = 0.1;

pub fn contract(draft: &Draft, tables: &[TableProfile]) -> String {
    let mut out = Lines::default();
    out.add(0, "# Drafted by Hallmark from the data. Read each rule before you rely on it.");
    out.add(0, "apiVersion: v3.2.0\nkind: DataContract");
    out.add(0, format!("id: {0}\nname: {0}\nversion: 0.1.0\nstatus: draft", scalar(draft.name)));
    if let [TableProfile { owner: Some((owner, evidence)), .. }] = tables {
        out.add(0, "team:\n  members:");
        out.rule(2, format!("- {{username: {}, role: owner}}", scalar(owner)), evidence);
    }
    if let Some(known) = draft.server {
        out.add(0, format!("servers:\n  - server: {}", scalar(&known.name)));
        server(&mut out, known);
        reading(&mut out, &known.reading);
    }
    out.add(0, "schema:");
    tables.iter().for_each(|profile| table(&mut out, profile, draft));
    freshness(&mut out, tables, draft);
    out.0
}

fn server(out: &mut Lines, server: &crate::Server) {
    let remote = server.path.as_deref().filter(|_| server.kind != "local").and_then(crate::odcs::remote::fields);
    let Some([fields, properties]) = remote else {
        out.add(2, format!("type: {}", scalar(&server.kind)));
        for (key, value) in [("format", &server.format), ("path", &server.path)] {
            value.iter().for_each(|value| out.add(2, format!("{key}: {}", scalar(value))));
        }
        return;
    };
    for (key, value) in fields.into_iter().chain(server.format.clone().map(|format| ("format".to_owned(), format))) {
        out.add(2, format!("{key}: {}", if key == "port" { value } else { scalar(&value) }));
    }
    if !properties.is_empty() {
        out.add(2, "customProperties:");
    }
    properties.iter().for_each(|(key, value)| out.add(3, format!("- {{property: {key}, value: {}}}", scalar(value))));
}

/// Writes these settings at the top level, since a Hallmark server ignores the contract's `servers`.
fn reading(out: &mut Lines, reading: &ReadOptions) {
    let header = reading.has_header.map(|has_header| ("header", has_header.to_string()));
    let escape = reading.escape.map(|escape| ("escape", scalar(&char::from(escape).to_string())));
    for (position, (name, value)) in header.into_iter().chain(escape).enumerate() {
        if position == 0 {
            out.add(0, "customProperties:");
        }
        out.add(1, format!("- {{property: {name}, value: {value}}}"));
    }
}

#[derive(Default)]
struct Lines(String);

impl Lines {
    fn add(&mut self, depth: usize, text: impl AsRef<str>) {
        for line in text.as_ref().lines() {
            self.0 += &format!("{}{line}\n", "  ".repeat(depth));
        }
    }

    fn comment(&mut self, depth: usize, text: &str) {
        self.add(depth, comment(text));
    }

    fn rule(&mut self, depth: usize, rule: impl AsRef<str>, evidence: &str) {
        self.add(depth, format!("{}  {}", rule.as_ref(), comment(evidence)));
    }

    fn described(&mut self, depth: usize, description: &Option<String>, tags: &[String]) {
        description.iter().for_each(|text| self.add(depth, format!("description: {}", scalar(text))));
        if !tags.is_empty() {
            self.add(depth, format!("tags: {}", list(tags)));
        }
    }
}

fn comment(text: &str) -> String {
    format!("# {}", text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " "))
}

fn list<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", items.into_iter().map(|item| scalar(item)).collect::<Vec<_>>().join(", "))
}

fn qualified(schema: &str, table: &str, draft: &Draft) -> String {
    if schema == draft.home { table.to_owned() } else { format!("{schema}.{table}") }
}

fn table(out: &mut Lines, table: &TableProfile, draft: &Draft) {
    out.add(1, format!("- name: {}", scalar(&table.name)));
    if table.schema != draft.home {
        out.add(2, format!("physicalName: {}", scalar(&qualified(&table.schema, &table.name, draft))));
    }
    out.described(2, &table.description, &table.tags);
    table.notes.iter().for_each(|note| out.comment(2, note));
    out.add(2, "properties:");
    for (position, profile) in table.columns.iter().enumerate() {
        out.add(3, format!("- name: {}", scalar(&profile.column.name)));
        shape(out, 4, &profile.column.data_type);
        out.described(4, &profile.description, &profile.tags);
        // A Hallmark server has the lineage already, and a contract for it names no `servers`.
        if !profile.sources.is_empty() && draft.server.is_some() {
            out.add(4, format!("transformSourceObjects: {}", list(&profile.sources)));
        }
        let part = table.key.iter().position(|part| *part == position);
        if let Some(part) = part {
            let subject = if table.key.len() > 1 { "key" } else { "value" };
            out.rule(4, "primaryKey: true", &format!("No {subject} repeats in {}.", counted(table.rows, "row")));
            out.add(4, if table.key.len() > 1 { format!("primaryKeyPosition: {}", part + 1) } else { String::new() });
        }
        column(out, profile, table.rows, part.is_some(), draft);
    }
    if table.rows > 0 {
        out.add(2, "quality:");
        volume(out, table, draft);
    }
}

/// Writes the logical type, and those of any nested parts.
fn shape(out: &mut Lines, depth: usize, data_type: &DataType) {
    let name = match data_type {
        DataType::Untyped | DataType::Null => return out.comment(depth, "Its values do not show one type."),
        DataType::Other(name) => {
            return out.comment(depth, &format!("It is stored as {name}, which ODCS has no type for."));
        }
        DataType::Boolean => "boolean",
        DataType::Integer | DataType::Decimal { scale: ..=0, .. } => "integer",
        DataType::Decimal { .. } | DataType::Float => "number",
        DataType::Text | DataType::Binary => "string",
        DataType::Date => "date",
        DataType::Timestamp => "timestamp",
        DataType::Time => "time",
        DataType::Struct(_) => "object",
        DataType::List(_) => "array",
        DataType::Map(..) => "map",
    };
    out.add(depth, format!("logicalType: {name}"));
    let part = |out: &mut Lines, depth: usize, key: &str, data_type: &DataType| {
        if data_type.kind().is_some() && !matches!(data_type, DataType::Other(_)) {
            out.add(depth, format!("{key}:"));
            shape(out, depth + 1, data_type);
        } else {
            out.add(depth, format!("{key}: {{description: Its values do not show one type.}}"));
        }
    };
    match data_type {
        DataType::Struct(members) if !members.is_empty() => {
            out.add(depth, "properties:");
            for member in members {
                out.add(depth + 1, format!("- name: {}", scalar(&member.name)));
                shape(out, depth + 2, &member.data_type);
            }
        }
        DataType::List(item) => part(out, depth, "items", item),
        DataType::Map(key, value) => {
            out.add(depth, "map:");
            part(out, depth + 1, "key", key);
            part(out, depth + 1, "value", value);
        }
        _ => {}
    }
}

fn column(out: &mut Lines, profile: &ColumnProfile, rows: u64, is_key: bool, draft: &Draft) {
    let (filled, is_masked) = (rows - profile.nulls, draft.mask.hides(&profile.column.name));
    if rows > 0 && profile.nulls == 0 {
        out.rule(4, "required: true", &format!("No NULL in {}.", counted(rows, "row")));
    }
    let is_identifier =
        naming::is_key(&profile.column.name) || matches!(profile.texts.format.as_deref(), Some("uuid" | "email"));
    if profile.is_unique(rows) && is_identifier && !is_key && profile.parent.is_none() && filled >= 5 * ENOUGH_ROWS {
        out.rule(4, "unique: true", &format!("None of {} repeats.", counted(filled, "value")));
    }
    if let Some(sensitive) = &profile.sensitive {
        out.rule(4, format!("classification: {}", scalar(&sensitive.classification)), &sensitive.evidence);
    }
    let is_related = profile.parent.as_ref().is_some_and(|parent| parent.orphans == 0);
    let is_listed = !profile.texts.values.is_empty() && !is_masked && !is_related;
    if !is_listed {
        options(out, profile, filled, is_masked);
    }
    if let Some(parent) = &profile.parent {
        let TableName { schema, table } = &parent.table;
        let rule = format!(
            "relationships: [{{to: {}}}]",
            scalar(&format!("{}.{}", qualified(schema, table, draft), parent.column))
        );
        if is_related {
            out.rule(4, rule, &format!("It has each of {}.", counted(filled, "value")));
        } else {
            out.comment(4, &format!("This would hold but for {}:", counted(parent.orphans, "row")));
            out.comment(4, &rule);
        }
    }
    let percent = profile.nulls as f64 * 100.0 / rows.max(1) as f64;
    // Allow twice the observed NULL rate plus three standard errors, which matter on a small table.
    let allowed = (2.0 * percent + 300.0 * (profile.nulls as f64).sqrt() / rows.max(1) as f64).ceil();
    let limits_nulls = profile.nulls > 0 && allowed < 100.0;
    out.add(4, if limits_nulls || is_listed { "quality:" } else { "" });
    if limits_nulls {
        let rule = format!("- {{metric: nullValues, unit: percent, mustBeLessOrEqualTo: {allowed}}}");
        out.rule(5, rule, &format!("{percent:.2}% are NULL."));
    }
    if is_listed {
        let evidence = format!("It has no other value, and each is in {} rows or more.", grouped(profile.texts.rarest));
        out.rule(5, "- metric: invalidValues", &evidence);
        out.add(6, format!("arguments: {{validValues: {}}}\nmustBe: 0", list(&profile.texts.values)));
    }
}

fn options(out: &mut Lines, ColumnProfile { texts, range, .. }: &ColumnProfile, filled: u64, is_masked: bool) {
    let shown = [
        ("minLength", texts.length.map(|length| length.to_string())),
        ("maxLength", texts.length.map(|length| length.to_string())),
        ("pattern", texts.pattern.as_deref().map(scalar)),
        ("minimum", range.minimum.clone()),
        ("maximum", range.maximum.clone()),
    ];
    let all = [("format", texts.format.clone())].into_iter().chain(shown.into_iter().filter(|_| !is_masked));
    let options: Vec<_> = all.filter_map(|(key, value)| Some(format!("{key}: {}", value?))).collect();
    if !options.is_empty() {
        let of_texts = format!("Each of {} fits.", counted(filled, "value"));
        let evidence = if range.evidence.is_empty() { &of_texts } else { &range.evidence };
        out.rule(4, format!("logicalTypeOptions: {{{}}}", options.join(", ")), evidence);
    }
}

fn volume(out: &mut Lines, table: &TableProfile, draft: &Draft) {
    let half = table.rows / 2;
    let round = 10u64.pow(half.checked_ilog10().unwrap_or(0));
    let rule = format!("- {{metric: rowCount, mustBeGreaterThan: {}}}", half / round * round);
    out.rule(3, rule, &format!("It has {}.", counted(table.rows, "row")));
    if !table.distinguishing.is_empty() {
        out.rule(
            3,
            "- metric: duplicateValues",
            "It has no key, but no row repeats another, as a load that ran twice would.",
        );
        let names = list(table.distinguishing.iter().map(|position| &table.columns[*position].column.name));
        out.add(4, format!("arguments: {{properties: {names}}}\nunit: percent\nmustBeLessOrEqualTo: {REPEATS}"));
    }
    if let Some((Rhythm { volume: Some(volume), .. }, column)) = rhythm(table, draft) {
        let evidence =
            format!("In {} days, none was over {}% from the usual rows of its weekday.", volume.days, volume.seen);
        out.rule(3, "- type: custom", &evidence);
        let (column, lag) = (scalar(column), if volume.is_late { ", lag: 2" } else { "" });
        let rule =
            format!("{{check: anomaly, measure: rowCount, dateColumn: {column}, minChange: {}{lag}}}", volume.allowed);
        out.add(4, format!("engine: hallmark\nimplementation: {rule}"));
    }
}

/// A table's rhythm and the column that shows it, unless that is masked.
fn rhythm<'a>(table: &'a TableProfile, draft: &Draft) -> Option<(&'a Rhythm, &'a str)> {
    let rhythm = table.rhythm.as_ref()?;
    let column = &table.columns[rhythm.column];
    (column.sensitive.is_none() && !draft.mask.hides(&column.column.name)).then_some((rhythm, &column.column.name))
}

/// Writes an SLA for each table that is being kept up to date, and a commented-out one for each that is not.
fn freshness(out: &mut Lines, tables: &[TableProfile], draft: &Draft) {
    let dated: Vec<_> = tables.iter().filter_map(|table| Some((table, rhythm(table, draft)?))).collect();
    if !dated.is_empty() {
        out.add(
            0,
            if dated.iter().any(|(_, (rhythm, _))| rhythm.latency.is_some()) {
                "slaProperties:"
            } else {
                "# slaProperties:"
            },
        );
    }
    for (table, (rhythm, column)) in dated {
        let element = scalar(&format!("{}.{column}", table.name));
        let loads = match (rhythm.days, rhythm.longest_gap) {
            (..=1, _) => "Its recent rows are all of one day".to_owned(),
            (days, 1) => format!("Each of its last {days} days has rows"),
            (days, gap) => format!("Its recent rows are of {days} days, up to {gap} days apart"),
        };
        out.comment(
            1,
            &format!(
                "{loads}, and the newest is {} old. Set what its users are promised.",
                duration(rhythm.age_seconds)
            ),
        );
        let rule =
            format!("- {{property: latency, element: {element}, value: {}, unit: d}}", rhythm.latency.unwrap_or(1));
        if rhythm.latency.is_some() { out.add(1, rule) } else { out.comment(1, &rule) }
    }
}
