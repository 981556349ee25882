//! OpenMetadata shows a green table as `Certification.Gold`, and every badge as a note in the description.

use std::collections::HashMap;

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Result, each, encoded, filled, list, send, text};
use crate::{Api, Asset, AssetKind, Catalog, ColumnFacts, Login, Mark, Reference, note};

const GOLD: &str = "Certification.Gold";

pub(crate) struct OpenMetadata;

#[async_trait]
impl Catalog for OpenMetadata {
    fn kind(&self) -> &'static str {
        "openmetadata"
    }

    async fn sign_in(&self, api: &mut Api, login: &Login) -> Result<()> {
        api.base = api.base.trim_end_matches("/api").to_owned();
        api.set_header("authorization", &format!("Bearer {}", login.secret))?;
        api.get("/api/v1/tables?limit=1").await.map(drop)
    }

    async fn assets(&self, api: &Api) -> Result<Vec<Asset>> {
        let mut emails = HashMap::new();
        for kind in ["users", "teams"] {
            let email = |one: &Value| Some((filled(&one["id"])?, filled(&one["email"])?));
            emails.extend(all(api, &format!("/api/v1/{kind}?limit=500"), email).await?);
        }
        let tables = "/api/v1/tables?limit=100&fields=owners,domains,tags,columns,certification";
        all(api, tables, |table| Some(asset(table, &emails))).await
    }

    async fn fields(&self, api: &Api, asset: &Asset) -> Result<Value> {
        Ok(fields(&api.get(&format!("/api/v1/tables/{}?fields=certification", encoded(&asset.id))).await?))
    }

    /// Gold follows a badge that warns, whoever set it. Any other tier is a person's, and stays.
    fn marked(&self, _: AssetKind, fields: &Value, mark: Option<&Mark>) -> Value {
        let (description, tier) = (text(&fields["description"]), text(&fields["tier"]));
        let tier = match tier {
            "" | GOLD if mark.is_some_and(Mark::is_green) => GOLD,
            GOLD if mark.is_some_and(Mark::warns) || note::says_certified(description) => "",
            other => other,
        };
        let wanted = mark.map(Mark::text);
        // The server may store some characters as HTML entities, and that is no edit.
        let stored = note::found(description).filter(|stored| Some(unescaped(stored)) == wanted);
        json!({"tier": tier, "description": note::merged(description, stored.or(wanted.as_deref()))})
    }

    async fn write(&self, api: &Api, asset: &Asset, before: &Value, after: &Value) -> Result<()> {
        let mut patch = vec![json!({"op": "add", "path": "/description", "value": after["description"]})];
        // Its schema asks for the dates, though the server sets its own.
        let [from, until] = [0, 30].map(|days| (Utc::now() + TimeDelta::days(days)).timestamp_millis());
        let label = json!({"tagFQN": GOLD, "source": "Classification", "labelType": "Automated", "state": "Confirmed"});
        patch.extend((before["tier"] != after["tier"]).then(|| match after["tier"] == GOLD {
            true => json!({"op": "add", "path": "/certification", "value": {"tagLabel": label, "appliedDate": from, "expiryDate": until}}),
            false => json!({"op": "remove", "path": "/certification"}),
        }));
        let request = api.request(Method::PATCH, &format!("/api/v1/tables/{}", encoded(&asset.id)));
        send(request.header("content-type", "application/json-patch+json").json(&patch)).await.map(drop)
    }
}

async fn all<T>(api: &Api, path: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Vec<T>> {
    let (mut all, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("{path}{cursor}")).await?;
        all.extend(list(&page["data"])?.iter().filter_map(&read));
        match filled(&page["paging"]["after"]) {
            Some(next) => cursor = format!("&after={}", encoded(&next)),
            None => return Ok(all),
        }
    }
}

fn asset(table: &Value, emails: &HashMap<String, String>) -> Asset {
    let name = |key: &str| filled(&table[key]["name"]);
    let reference = Reference::Table {
        connection: name("service").unwrap_or_default(),
        database: name("database"),
        schema: name("databaseSchema"),
        table: text(&table["name"]).to_owned(),
    };
    let owner = |owner: &Value| emails.get(text(&owner["id"])).cloned().or(filled(&owner["name"]));
    let column = |column: &Value| {
        ColumnFacts::new(text(&column["name"]), filled(&column["description"]), tags(column).into_iter())
    };
    Asset {
        id: text(&table["id"]).to_owned(),
        title: text(&table["fullyQualifiedName"]).to_owned(),
        reads: vec![reference],
        owners: each(&table["owners"]).filter_map(owner).collect(),
        description: note::theirs(text(&table["description"])),
        domain: filled(&table["domains"][0]["name"]),
        columns: each(&table["columns"]).filter_map(column).collect(),
        fields: fields(table),
        ..Asset::default()
    }
}

fn unescaped(text: &str) -> String {
    let unescape = |text: String, c: char| text.replace(&format!("&#{};", u32::from(c)), &c.to_string());
    "@=+'\"`".chars().fold(text.to_owned(), unescape).replace("&amp;", "&")
}

/// A column's tags, and those of its nested parts.
fn tags(column: &Value) -> Vec<&str> {
    each(&column["tags"]).map(|tag| text(&tag["tagFQN"])).chain(each(&column["children"]).flat_map(tags)).collect()
}

fn fields(table: &Value) -> Value {
    json!({"tier": text(&table["certification"]["tagLabel"]["tagFQN"]), "description": text(&table["description"])})
}
