use hallmark_service::Config;

use super::schema::{Member, Schemas, description};
use super::table;

pub fn page() -> String {
    let file = Config::schema();
    let schemas = Schemas(&file);
    let keys = |members: Vec<Member>| {
        table(
            ["Key", "Type", "Sets"],
            members.iter().map(|own| [format!("`{}`", own.name), Schemas(&file).kind(own.schema), own.meaning()]),
        )
    };
    let (sections, plain): (Vec<_>, Vec<_>) =
        schemas.members(&file).into_iter().partition(|own| schemas.kind(own.schema) == "object");
    let section = |own: &Member| {
        let (whole, about) = (Schemas(&file).resolved(own.schema), description(own.schema).unwrap_or_default());
        let entry = Some(&whole["additionalProperties"]).filter(|entry| entry.is_object());
        let mut members = Schemas(&file).members(entry.unwrap_or(whole));
        if own.name == "policies" {
            members.retain(|term| term.name != "name");
            members.iter_mut().for_each(|term| term.is_required = false);
        }
        format!("\n## `[{}{}]`\n\n{about}\n{}", own.name, entry.map_or("", |_| ".NAME"), keys(members))
    };
    format!(
        "# Settings reference\n\nThe keys of `hallmark.toml`, which is [read at the start](../guides/server.md#settings). An unknown key is refused.\n{}{}",
        keys(plain),
        sections.iter().map(section).collect::<String>()
    )
}
