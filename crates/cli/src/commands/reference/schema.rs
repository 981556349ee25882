//! Describes the types and fields of a JSON Schema in words.

use serde_json::Value;

/// A document whose `components.schemas` are referred to by name.
#[derive(Clone, Copy)]
pub struct Schemas<'a>(pub &'a Value);

pub struct Member<'a> {
    pub name: &'a str,
    pub schema: &'a Value,
    pub is_required: bool,
}

impl<'a> Schemas<'a> {
    /// Follows `$ref`s and unwraps optional types.
    pub fn resolved(self, schema: &'a Value) -> &'a Value {
        let referred = schema["$ref"].as_str().and_then(|path| self.0.pointer(path.trim_start_matches('#')));
        referred.or(optional(schema)).map_or(schema, |inner| self.resolved(inner))
    }

    pub fn members(self, schema: &'a Value) -> Vec<Member<'a>> {
        let schema = self.resolved(schema);
        let member = |(name, property): (&'a String, &'a Value)| Member {
            name,
            schema: property,
            is_required: each(&schema["required"]).any(|required| required == name),
        };
        let direct = schema["properties"].as_object().into_iter().flatten().map(member);
        each(&schema["allOf"]).flat_map(|part| self.members(part)).chain(direct).collect()
    }

    pub fn kind(self, schema: &'a Value) -> String {
        let target = self.resolved(schema);
        let name = target["type"]
            .as_str()
            .or_else(|| each(&target["type"]).filter_map(Value::as_str).find(|name| *name != "null"));
        match name.unwrap_or("object") {
            _ if target["enum"].is_array() => each(&target["enum"])
                .filter_map(Value::as_str)
                .map(|name| format!("`{name}`"))
                .collect::<Vec<_>>()
                .join(", "),
            "array" => format!("list of {}", self.kind(&target["items"])),
            name => target["format"].as_str().filter(|format| format.starts_with("date")).unwrap_or(name).to_owned(),
        }
    }
}

impl Member<'_> {
    pub fn meaning(&self) -> String {
        let default =
            Some(&self.schema["default"]).filter(|value| value.is_number()).map(|value| format!("{value} by default."));
        let parts =
            [self.is_required.then(|| "Required.".to_owned()), description(self.schema).map(str::to_owned), default];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

pub fn description(schema: &Value) -> Option<&str> {
    schema["description"].as_str().or_else(|| description(optional(schema)?))
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn optional(schema: &Value) -> Option<&Value> {
    let choices = schema["oneOf"].as_array().or(schema["anyOf"].as_array())?;
    choices
        .iter()
        .find(|choice| choice["type"] != "null")
        .filter(|_| choices.len() == 2 && choices.iter().any(|choice| choice["type"] == "null"))
}
