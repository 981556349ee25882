//! Digests the parts of a contract that affect verdicts, ignoring layout and order.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;
use sha2::{Digest, Sha256};

use super::settings;
use crate::yaml::{Content, Entry, Node};

/// Keys that do not affect verdicts. Any key that is not listed counts as a rule, which is the safe default.
const DESCRIPTIVE: &str = "description businessName tags synonyms deprecated authoritativeDefinitions examples \
    dataGranularityDescription context classification criticalDataElement encryptedName transformDescription \
    transformLogic transformSourceObjects businessImpact method label driver";

pub(super) fn rules_digest(root: &Node) -> String {
    let keys = ["schema", "slaProperties", "slaDefaultElement", "customProperties"];
    let mut parts = entries(root.entries().iter().filter(|entry| keys.contains(&entry.key.as_str())), true);
    // The version affects verdicts: only in ODCS 3.0 may a `date` hold a time of day.
    parts.push_str(if super::minor_version(root) == "3.0" { "3.0" } else { "" });
    sha256(&parts)
}

/// A digest for each table, over the table, the tables that it names and the shared settings, but not the SLAs.
pub(super) fn of_each_table(root: &Node) -> Vec<String> {
    let tables = root.items_of("schema").unwrap_or_default();
    let texts: Vec<_> = tables.iter().map(canonical).collect();
    let shared = entries(root.entries().iter().filter(|entry| entry.key == "customProperties"), true);
    let names_of = |(place, table): (usize, &Node)| {
        let names = ["name", "physicalName", "id"].map(|key| table.text_of(key).ok().flatten());
        names.map(|name| Some((name?.to_lowercase(), place)))
    };
    let (names, places): (Vec<_>, Vec<_>) = tables.iter().enumerate().flat_map(names_of).flatten().unzip();
    let names = AhoCorasick::new(names).expect("a contract is far smaller than the 2 GiB that this allows");
    let of_table = |table: &String| {
        let named: HashSet<_> =
            names.find_overlapping_iter(&table.to_lowercase()).map(|found| places[found.pattern()]).collect();
        let mut named: Vec<_> = named.into_iter().map(|place| texts[place].as_str()).collect();
        named.sort_unstable();
        sha256(&format!("{table} {} {shared} {}", named.join(" "), super::minor_version(root) == "3.0"))
    };
    texts.iter().map(of_table).collect()
}

pub(crate) fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// A node as canonical text, without its descriptions.
pub(crate) fn canonical(node: &Node) -> String {
    serialize(node, true)
}

fn serialize(node: &Node, is_odcs: bool) -> String {
    match &node.content {
        Content::Null => "null".to_owned(),
        Content::Scalar(text) => {
            let is_plain = !text.is_empty() && text != "null" && !text.contains(['"', ',', ':', '[', ']', '{', '}']);
            if is_plain { text.clone() } else { serde_json::Value::from(text.as_str()).to_string() }
        }
        Content::List(items) => {
            let mut texts: Vec<_> = items.iter().map(|item| serialize(item, is_odcs)).collect();
            if is_odcs && items.iter().all(|item| !item.entries().is_empty()) {
                texts.sort();
            }
            format!("[{}]", texts.join(", "))
        }
        Content::Map(map) => entries(map.iter(), is_odcs),
    }
}

fn entries<'a>(entries: impl Iterator<Item = &'a Entry>, is_odcs: bool) -> String {
    let serialize_entry = |entry: &Entry| {
        let value = match entry.key.as_str() {
            key if is_odcs && DESCRIPTIVE.split_whitespace().any(|descriptive| descriptive == key) => return None,
            "customProperties" if is_odcs => {
                let is_ours = |item: &&Node| {
                    item.text_of("property").is_ok_and(|name| name.is_some_and(|name| settings::NAMES.contains(&name)))
                };
                let ours: Vec<_> = entry.value.one_or_many().iter().filter(is_ours).map(canonical).collect();
                (!ours.is_empty()).then(|| format!("[{}]", ours.join(", ")))?
            }
            // Under these two, a key such as `label` may be a column's name, so descriptive keys are kept.
            key => serialize(&entry.value, is_odcs && !matches!(key, "implementation" | "arguments")),
        };
        Some(format!("{}: {value}", entry.key))
    };
    let mut texts: Vec<_> = entries.filter_map(serialize_entry).collect();
    texts.sort();
    format!("{{{}}}", texts.join(", "))
}
