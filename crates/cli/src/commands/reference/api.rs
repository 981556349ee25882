//! Generates the API reference from the OpenAPI document.

use serde_json::Value;

use super::schema::{Schemas, each};
use super::{one_line, table};

pub fn page(document: &Value) -> String {
    let mut paths: Vec<_> = document["paths"].as_object().into_iter().flatten().collect();
    paths.sort_by_key(|(path, _)| *path);
    let sections = paths.into_iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .into_iter()
            .flatten()
            .map(move |(method, operation)| section(Schemas(document), &method.to_uppercase(), path, operation))
    });
    format!(
        "# API reference\n\n[API](../guides/api.md) has the conventions and the errors. A server's `/api/v1/openapi.json` also has the type and \
         meaning of each field of an answer.\n{}",
        sections.collect::<String>()
    )
}

fn section<'a>(schemas: Schemas<'a>, method: &str, path: &str, operation: &'a Value) -> String {
    let text = |value: &Value| value.as_str().map(one_line).unwrap_or_default();
    let is_open = operation["security"] == serde_json::json!([{}]);
    let about = [
        text(&operation["summary"]) + ".",
        text(&operation["description"]),
        if is_open { "Needs no sign-in." } else { "" }.to_owned(),
    ];
    let parameter = |param: &'a Value| {
        let required = if param["required"] == true { "Required. " } else { "" };
        [
            format!("`?{}`", text(&param["name"])),
            schemas.kind(&param["schema"]),
            format!("{required}{}", text(&param["description"])),
        ]
    };
    let (body, parameters) =
        (&operation["requestBody"]["content"], each(&operation["parameters"]).filter(|param| param["in"] == "query"));
    let fields = schemas.members(&body["application/json"]["schema"]);
    let kinds = |content: &Value| {
        content.as_object().into_iter().flatten().map(|(kind, _)| format!("`{kind}`")).collect::<Vec<_>>().join(" or ")
    };
    let takes =
        if fields.is_empty() && body.is_object() { format!("\nTakes {}.\n", kinds(body)) } else { String::new() };
    let fields = fields.iter().map(|field| [format!("`{}`", field.name), schemas.kind(field.schema), field.meaning()]);
    let answer = |(status, response): (&String, &'a Value)| {
        let names = |schema| {
            schemas.members(schema).iter().map(|field| format!("`{}`", field.name)).collect::<Vec<_>>().join(", ")
        };
        let schema = schemas.resolved(&response["content"]["application/json"]["schema"]);
        let gives = match (names(schema), names(&schema["properties"]["items"]["items"])) {
            (all, _) if all.is_empty() && response["content"].is_null() => "no body".to_owned(),
            (all, _) if all.is_empty() => kinds(&response["content"]),
            (all, of_item) if of_item.is_empty() => all,
            (all, of_item) => format!("{all}. Each item has {of_item}"),
        };
        format!("\n{status}: {gives}.\n")
    };
    let answers = operation["responses"].as_object().into_iter().flatten().filter(|(status, _)| *status != "default");
    format!(
        "\n## {method} {path}\n\n{}\n{takes}{}{}",
        one_line(&about.join(" ")),
        table(["Takes", "Type", "Is"], parameters.map(parameter).chain(fields)),
        answers.map(answer).collect::<String>()
    )
}
