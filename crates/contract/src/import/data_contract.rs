//! Reads the Data Contract Specification, the forerunner of ODCS at datacontract.com.

use hallmark_measure::Limits;
use serde_json::{Value, json};

use super::check::{Measure, Rule};
use super::table::{logical_type, owned_by};
use super::{ImportedTable, Translated, each, members, no_equivalent, soda, text, written};

const OPTIONS: &str = "format pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum";
/// The service levels other than `freshness` that a table could be held to.
const OTHER_LEVELS: [&str; 4] = ["availability", "latency", "retention", "frequency"];

pub(super) fn read(contract: &Value, limits: &Limits) -> Translated<Vec<ImportedTable>> {
    let mut tables = soda_tables(&contract["quality"], limits)?;
    for (name, model) in members(&contract["models"]) {
        if tables.iter().all(|table| table.name != *name) {
            tables.push(ImportedTable::new(name, "datacontract"));
        }
        let table = tables.iter_mut().find(|table| table.name == *name).expect("it was just added");
        table.entry["description"] = json!(text(&model["description"]));
        members(&model["fields"])
            .for_each(|(name, field)| add_field(table, name, &resolved(field, contract), contract));
        for (position, column) in each(&model["primaryKey"]).filter_map(written).enumerate() {
            table.column(&column)["primaryKey"] = true.into();
            table.column(&column)["primaryKeyPosition"] = (position + 1).into();
        }
        add_quality(table, None, &model["quality"]);
        if model["additionalFields"] == false {
            table.add("additionalFields", no_equivalent());
        }
    }
    let (info, terms) = (&contract["info"], &contract["terms"]);
    let header = json!({
        "id": contract["id"], "name": info["title"], "version": written(&info["version"]), "tags": contract["tags"],
        "description": {"purpose": info["description"], "usage": terms["usage"], "limitations": terms["limitations"]},
        "team": owned_by(text(&info["contact"]["email"]).or(text(&info["owner"]))),
    });
    tables.iter_mut().for_each(|table| table.header = header.clone());
    add_service_levels(&mut tables, contract);
    Ok(tables)
}

/// The tables of an old-style `quality` section, which holds SodaCL.
fn soda_tables(quality: &Value, limits: &Limits) -> Translated<Vec<ImportedTable>> {
    if quality["type"] != "SodaCL" {
        return Ok(Vec::new());
    }
    let specification = &quality["specification"];
    let parsed = specification.as_str().map(|text| crate::yaml::parse(text, limits)).transpose();
    let parsed = parsed.map_err(|problem| format!("in `quality`: {problem}"))?.map(|node| node.to_json());
    soda::checks::read(parsed.as_ref().unwrap_or(specification))
}

/// A field, with what it takes from the definition that its `$ref` names in this file.
fn resolved(field: &Value, contract: &Value) -> Value {
    let definition = text(&field["$ref"]).and_then(|reference| contract.pointer(reference.strip_prefix('#')?));
    let own = members(field).filter(|(key, _)| *key != "$ref" || definition.is_none());
    definition.into_iter().flat_map(members).chain(own).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn add_field(table: &mut ImportedTable, name: &str, field: &Value, contract: &Value) {
    let mut lost = Vec::new();
    let entry = property(Some(name), field, contract, name, &mut lost);
    match table.column_fault(&entry) {
        Some(reason) => lost.push((name.to_owned(), reason)),
        None => members(&entry).for_each(|(key, value)| table.column(name)[key] = value.clone()),
    }
    table.carried += 1;
    lost.into_iter().for_each(|(label, reason)| table.leave_out(&label, reason));
    if let Some((parent, column)) = text(&field["references"]).and_then(|target| target.rsplit_once('.')) {
        let measure = Measure::Orphans {
            columns: vec![name.to_owned()],
            parent: parent.to_owned(),
            parent_columns: vec![column.to_owned()],
        };
        table.add(&format!("{name} references {parent}"), Ok(vec![measure.none()]));
    }
    add_quality(table, Some(name), &field["quality"]);
}

/// A field as an ODCS property. `lost` gains what it cannot hold, each with the reason.
fn property(
    name: Option<&str>,
    field: &Value,
    contract: &Value,
    path: &str,
    lost: &mut Vec<(String, String)>,
) -> Value {
    let is_nested = name != Some(path);
    for key in ["$ref", "keys", "values"].into_iter().chain(["references", "quality"].into_iter().filter(|_| is_nested))
    {
        lost.extend(
            (!field[key].is_null()).then(|| (format!("{path}: {key}"), "it has no equivalent there".to_owned())),
        );
    }
    // A definition can hold a field that refers to it.
    let mut part = |name: Option<&str>, part: &Value, path: String| match path.matches(['.', '[']).count() < 16 {
        true => property(name, &resolved(part, contract), contract, &path, lost),
        false => json!({"name": name, "description": "It is nested too deeply to import."}),
    };
    let properties: Vec<_> =
        members(&field["fields"]).map(|(name, member)| part(Some(name), member, format!("{path}.{name}"))).collect();
    let items = field["items"].is_object().then(|| part(None, &field["items"], format!("{path}[]")));
    let (precision, scale) = (field["precision"].as_u64(), field["scale"].as_u64().unwrap_or(0));
    let is_key = field["primaryKey"] == true || field["primary"] == true;
    let options: Value = OPTIONS.split(' ').map(|key| (key, field[key].clone())).collect();

    json!({
        "name": name, "logicalType": logical_type(&field["type"]),
        "physicalType": precision.map(|precision| format!("decimal({precision},{scale})")),
        "description": text(&field["description"]), "tags": field["tags"],
        "classification": super::classification(text(&field["classification"]), field["pii"] == true),
        "required": field["required"], "unique": field["unique"], "primaryKey": is_key.then_some(true),
        "logicalTypeOptions": options, "properties": properties, "items": items,
        "quality": field["enum"].as_array().map(|values| json!([{"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}])),
    })
}

/// Its quality rules are those of ODCS, but for the names of two operators.
fn add_quality(table: &mut ImportedTable, column: Option<&str>, rules: &Value) {
    for rule in each(rules) {
        let label = written(&rule["description"]).or(written(&rule["type"])).unwrap_or("quality".to_owned());
        let renamed = |(key, value): (&String, &Value)| (key.replace("ThanOrEqualTo", "OrEqualTo"), value.clone());
        let mut rule: Value = members(rule).filter(|(key, _)| *key != "dialect").map(renamed).collect();
        // Here `mustBeBetween` includes its bounds, which takes two rules in ODCS.
        let bounds = rule["mustBeBetween"].take();
        let side = |(operator, bound): (&str, &Value)| {
            let mut side = rule.clone();
            side[operator] = bound.clone();
            side
        };
        let sides: Vec<_> =
            ["mustBeGreaterOrEqualTo", "mustBeLessOrEqualTo"].into_iter().zip(each(&bounds)).map(side).collect();
        let place = |rule| Rule::Item(column.map(str::to_owned), "quality", rule);
        match text(&rule["type"]) {
            Some("custom") => table.add(label.trim(), no_equivalent()),
            _ if sides.is_empty() => table.add_rules(label.trim(), vec![place(rule)]),
            _ => table.add_rules(label.trim(), sides.into_iter().map(place).collect()),
        }
    }
}

fn add_service_levels(tables: &mut [ImportedTable], contract: &Value) {
    let (levels, quality) = (&contract["servicelevels"], &contract["quality"]);
    let freshness = &levels["freshness"];
    let field = text(&freshness["timestampField"]).map(|field| field.rsplit_once('.').unwrap_or(("", field)));
    let position = tables.iter().position(|table| field.is_some_and(|(name, _)| table.name == name)).unwrap_or(0);
    let Some(table) = tables.get_mut(position) else { return };
    if !freshness["threshold"].is_null() {
        let age = text(&freshness["threshold"]).and_then(crate::parse_duration).zip(field);
        let check =
            age.map(|(age, (_, column))| vec![Measure::Age(column.to_owned(), age.num_seconds() as f64).none()]);
        table.add("freshness", check.ok_or_else(|| "it needs a `timestampField`, and a length of time".to_owned()));
    }
    OTHER_LEVELS.into_iter().filter(|key| !levels[key].is_null()).for_each(|key| table.add(key, no_equivalent()));
    if quality.is_object() && quality["type"] != "SodaCL" {
        table.add(&format!("quality of type {}", text(&quality["type"]).unwrap_or("custom")), no_equivalent());
    }
}
