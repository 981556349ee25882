//! An asset: a table, a saved query or a dashboard, as a catalog lists it.

use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub struct Asset {
    pub kind: AssetKind,
    /// Unique among the catalog's assets of its kind.
    pub id: String,
    pub title: String,
    /// A dashboard's page.
    pub link: Option<String>,
    /// For a table, the one that it stands for.
    pub reads: Vec<Reference>,
    /// Email addresses, where the catalog has them.
    pub owners: Vec<String>,
    pub description: Option<String>,
    pub domain: Option<String>,
    pub columns: Vec<ColumnFacts>,
    /// The fields that can show a badge, in a shape that only its catalog knows.
    pub fields: Value,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AssetKind {
    #[default]
    Table,
    /// Nobody has approved its SQL, so it can get a warning and never a certification.
    Query,
    Dashboard,
}

/// What an asset reads. `connection` is the catalog's name for a database server.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reference {
    Table {
        connection: String,
        database: Option<String>,
        schema: Option<String>,
        table: String,
    },
    /// `database` and `schema` are those of the names that have none.
    Sql {
        connection: String,
        database: Option<String>,
        schema: Option<String>,
        text: String,
    },
    /// Something whose tables cannot be told, in a few words.
    Unknown(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnFacts {
    pub name: String,
    pub description: Option<String>,
    /// `confidential` or `restricted`, if its tags say that it is sensitive.
    pub classification: Option<&'static str>,
}

impl ColumnFacts {
    /// `None` if there is nothing to say. Tags are such as `PII.Sensitive` and `urn:li:tag:personal-data`.
    pub(crate) fn new<'a>(
        name: &str,
        description: Option<String>,
        tags: impl Iterator<Item = &'a str>,
    ) -> Option<Self> {
        let class = |tag: &str| {
            let tag = tag.to_lowercase();
            let words: Vec<_> = tag.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
            // A denial counts only beside the word that it denies: `PII.Phone_No` is sensitive.
            let is_denied = |at: usize| {
                matches!(words[..at], [.., "no" | "non" | "not"])
                    || matches!(
                        words[at + 1..],
                        ["no" | "none" | "false" | "nonsensitive"] | ["non" | "not", "sensitive"]
                    )
            };
            let has =
                |known: &str| (0..words.len()).any(|at| known.split(' ').any(|one| one == words[at]) && !is_denied(at));
            match has("restricted secret specialcategory highlyconfidential") {
                true => Some("restricted"),
                false => has("pii personal personaldata sensitive confidential phi pci").then_some("confidential"),
            }
        };
        let classification = tags.filter_map(class).max_by_key(|class| *class == "restricted");
        (description.is_some() || classification.is_some()).then(|| Self {
            name: name.to_owned(),
            description,
            classification,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::ColumnFacts;

    #[test]
    fn the_strictest_tag_classifies_a_column_and_a_denial_does_not() {
        let class =
            |tags: &[&str]| ColumnFacts::new("c", None, tags.iter().copied()).and_then(|facts| facts.classification);
        assert_eq!(class(&["Tier.Tier1", "PII.Sensitive"]), Some("confidential"));
        for tag in ["Privacy.PII_Do_Not_Share", "Restricted.No_Export", "PII.Phone_No"] {
            assert!(class(&[tag]).is_some(), "{tag}");
        }
        assert_eq!(class(&["urn:li:glossaryTerm:Classification.Restricted", "urn:li:tag:pii"]), Some("restricted"));
        assert_eq!(class(&["PII.NonSensitive", "PII.None", "urn:li:tag:non-pii", "urn:li:tag:personality"]), None);
    }
}
