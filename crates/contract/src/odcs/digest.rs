//! The part of a contract that decides verdicts, in a form that does not depend on how it is laid out.

use sha2::{Digest, Sha256};

use super::settings;
use crate::yaml::{Content, Entry, Node};

/// Keys that only describe. Listing these, and not the others, makes a key that is overlooked count as a rule.
const DESCRIPTIVE: &str = "description businessName tags synonyms deprecated authoritativeDefinitions examples \
    dataGranularityDescription context classification criticalDataElement encryptedName transformDescription \
    transformLogic transformSourceObjects businessImpact method label driver";

pub(super) fn rules_digest(root: &Node) -> String {
    let keys = ["schema", "slaProperties", "slaDefaultElement", "customProperties"];
    let mut parts = entries(root.entries().iter().filter(|entry| keys.contains(&entry.key.as_str())), true);
    // In 3.0 alone, a `date` may hold a time of day.
    parts.push_str(if super::minor_version(root) == "3.0" { "3.0" } else { "" });
    sha256(&parts)
}

/// Each table's part in that: itself, the tables that it names, and what holds for all. SLAs are not in it.
pub(super) fn of_each_table(root: &Node) -> Vec<String> {
    let tables = root.items_of("schema").unwrap_or_default();
    let spelled: Vec<_> = tables.iter().map(canonical).collect();
    let shared = entries(root.entries().iter().filter(|entry| entry.key == "customProperties"), true);
    let of_table = |own: &String| {
        let folded = own.to_lowercase();
        let is_named = |other: &Node| {
            let mut names =
                ["name", "physicalName", "id"].into_iter().filter_map(|key| other.text_of(key).ok().flatten());
            names.any(|name| folded.contains(&name.to_lowercase()))
        };
        let mut named: Vec<_> =
            tables.iter().zip(&spelled).filter(|(other, _)| is_named(other)).map(|(_, text)| text.as_str()).collect();
        named.sort_unstable();
        sha256(&format!("{own} {} {shared} {}", named.join(" "), super::minor_version(root) == "3.0"))
    };
    spelled.iter().map(of_table).collect()
}

pub(crate) fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// A node less its descriptions.
pub(crate) fn canonical(node: &Node) -> String {
    spell(node, true)
}

fn spell(node: &Node, is_odcs: bool) -> String {
    match &node.content {
        Content::Null => "null".to_owned(),
        Content::Scalar(text) => {
            let is_plain = !text.is_empty() && text != "null" && !text.contains(['"', ',', ':', '[', ']', '{', '}']);
            if is_plain { text.clone() } else { serde_json::Value::from(text.as_str()).to_string() }
        }
        Content::List(items) => {
            let mut spelled: Vec<_> = items.iter().map(|item| spell(item, is_odcs)).collect();
            if is_odcs && items.iter().all(|item| !item.entries().is_empty()) {
                spelled.sort();
            }
            format!("[{}]", spelled.join(", "))
        }
        Content::Map(map) => entries(map.iter(), is_odcs),
    }
}

fn entries<'a>(entries: impl Iterator<Item = &'a Entry>, is_odcs: bool) -> String {
    let spell_entry = |entry: &Entry| {
        let value = match entry.key.as_str() {
            key if is_odcs && DESCRIPTIVE.split_whitespace().any(|descriptive| descriptive == key) => return None,
            "customProperties" if is_odcs => {
                let is_ours = |item: &&Node| {
                    item.text_of("property").is_ok_and(|name| name.is_some_and(|name| settings::NAMES.contains(&name)))
                };
                let ours: Vec<_> = entry.value.one_or_many().iter().filter(is_ours).map(canonical).collect();
                (!ours.is_empty()).then(|| format!("[{}]", ours.join(", ")))?
            }
            // Inside these, the keys may be the names of columns.
            key => spell(&entry.value, is_odcs && !matches!(key, "implementation" | "arguments")),
        };
        Some(format!("{}: {value}", entry.key))
    };
    let mut spelled: Vec<_> = entries.filter_map(spell_entry).collect();
    spelled.sort();
    format!("{{{}}}", spelled.join(", "))
}
