//! Generates the settings reference from the schema of `hallmark.toml`.

use hallmark_service::Config;

use super::schema::{Member, Schemas, description};
use super::table;

pub fn page() -> String {
    let file = Config::schema();
    let schemas = Schemas(&file);
    let keys = |members: Vec<Member>| {
        table(
            ["Key", "Type", "Sets"],
            members.iter().map(|key| [format!("`{}`", key.name), Schemas(&file).kind(key.schema), key.meaning()]),
        )
    };
    let (sections, plain): (Vec<_>, Vec<_>) =
        schemas.members(&file).into_iter().partition(|key| schemas.kind(key.schema) == "object");
    let section = |key: &Member| {
        let (whole, about) = (Schemas(&file).resolved(key.schema), description(key.schema).unwrap_or_default());
        let entry = Some(&whole["additionalProperties"]).filter(|entry| entry.is_object());
        let mut members = Schemas(&file).members(entry.unwrap_or(whole));
        if key.name == "policies" {
            members.retain(|term| term.name != "name");
            members.iter_mut().for_each(|term| term.is_required = false);
        }
        format!("\n## `[{}{}]`\n\n{about}\n{}", key.name, entry.map_or("", |_| ".NAME"), keys(members))
    };
    format!(
        "# Settings reference\n\nThe keys of `hallmark.toml`, which is [read at the start](../guides/server.md#settings). An unknown key is refused.\n{}{}",
        keys(plain),
        sections.iter().map(section).collect::<String>()
    )
}
