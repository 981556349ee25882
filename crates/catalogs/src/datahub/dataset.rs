//! Reads a DataHub dataset: the table that its URN names, and what people wrote about it.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::api::{each, filled, text};
use crate::{Asset, ColumnFacts, Reference};

pub(super) const ASPECTS: [&str; 7] = [
    "structuredProperties",
    "ownership",
    "domains",
    "datasetProperties",
    "editableDatasetProperties",
    "schemaMetadata",
    "editableSchemaMetadata",
];

/// `names` has the emails of people and the names of domains, tags and terms, by their URNs.
pub(super) fn asset(entity: &Value, names: &HashMap<String, String>) -> Option<Asset> {
    let (urn, aspect) = (text(&entity["urn"]), |name: &str| &entity[name]["value"]);
    let (platform, rest) =
        urn.strip_prefix("urn:li:dataset:(urn:li:dataPlatform:")?.strip_suffix(')')?.split_once(',')?;
    let (title, environment) = rest.rsplit_once(',')?;
    let mut parts = title.rsplitn(4, '.').map(str::to_owned);
    let (table, schema, database, instance) = (parts.next()?, parts.next(), parts.next(), parts.next());
    let connection = format!("{platform}{}.{environment}", instance.map(|name| format!(".{name}")).unwrap_or_default());
    let name = |urn: &Value| names.get(text(urn)).cloned();
    let owner = |owner: &Value| name(&owner["owner"]).or(text(&owner["owner"]).rsplit(':').next().map(str::to_owned));
    let mut owners: Vec<_> = each(&aspect("ownership")["owners"]).collect();
    owners.sort_by_key(|owner| owner["type"] != "BUSINESS_OWNER");
    Some(Asset {
        id: urn.to_owned(),
        title: title.to_owned(),
        reads: vec![Reference::Table { connection, database, schema, table }],
        owners: owners.into_iter().filter_map(owner).collect(),
        description: ["editableDatasetProperties", "datasetProperties"]
            .iter()
            .find_map(|one| filled(&aspect(one)["description"])),
        domain: each(&aspect("domains")["domains"]).find_map(name),
        columns: columns(
            names,
            each(&aspect("editableSchemaMetadata")["editableSchemaFieldInfo"])
                .chain(each(&aspect("schemaMetadata")["fields"])),
        ),
        fields: super::fields(entity),
        ..Asset::default()
    })
}

/// A field is such as `address.city`, perhaps with `[type=string].` before each part. Its tags count for its column.
fn columns<'a>(known: &'a HashMap<String, String>, fields: impl Iterator<Item = &'a Value>) -> Vec<ColumnFacts> {
    let mut columns = BTreeMap::<_, (Option<String>, Vec<_>)>::new();
    for field in fields {
        let names: String =
            text(&field["fieldPath"]).split('[').map(|part| part.rsplit("].").next().unwrap_or(part)).collect();
        let (column, nested) = names.split_once('.').unwrap_or((&names, ""));
        let (description, tags) = columns.entry(column.to_owned()).or_default();
        *description = description.take().or(filled(&field["description"]).filter(|_| nested.is_empty()));
        let urns = each(&field["globalTags"]["tags"]).map(|tag| text(&tag["tag"]));
        // A URN may hold the name, or a random id.
        for urn in urns.chain(each(&field["glossaryTerms"]["terms"]).map(|term| text(&term["urn"]))) {
            tags.extend(known.get(urn).map(String::as_str).into_iter().chain([urn]));
        }
    }
    columns.into_iter().filter_map(|(name, (text, tags))| ColumnFacts::new(&name, text, tags.into_iter())).collect()
}
