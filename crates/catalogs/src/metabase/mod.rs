//! Metabase cannot certify a table, so a badge is a note in its description. A paid plan also verifies dashboards.

mod questions;

use std::collections::HashMap;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Result, each, filled, id, list, text};
use crate::{Api, Asset, AssetKind, Catalog, Login, Mark, Reference, note};

/// The text of Hallmark's own reviews.
const REVIEW: &str = "Hallmark has certified each table that it reads.";

pub(crate) struct Metabase;

#[async_trait]
impl Catalog for Metabase {
    fn kind(&self) -> &'static str {
        "metabase"
    }

    async fn sign_in(&self, api: &mut Api, login: &Login) -> Result<()> {
        api.set_header("x-api-key", &login.secret)?;
        api.get("/api/user/current").await?;
        api.context = api.get("/api/session/properties").await?["token-features"].clone();
        Ok(())
    }

    async fn assets(&self, api: &Api) -> Result<Vec<Asset>> {
        let names = |items: Vec<Value>, key: &str| -> HashMap<_, _> {
            items.iter().filter_map(|item| Some((id(&item["id"]), filled(&item[key])?))).collect()
        };
        let databases = names(list(&api.get("/api/database").await?["data"])?, "name");
        let emails = names(list(&api.get("/api/user").await?["data"])?, "email");
        let table = |item: &Value| Asset {
            id: id(&item["id"]),
            title: text(&item["name"]).to_owned(),
            reads: vec![Reference::Table {
                connection: databases.get(&id(&item["db_id"])).cloned().unwrap_or_default(),
                database: None,
                schema: filled(&item["schema"]),
                table: text(&item["name"]).to_owned(),
            }],
            fields: fields(api, AssetKind::Table, item),
            ..Asset::default()
        };
        let mut assets: Vec<_> = list(&api.get("/api/table").await?)?.iter().map(table).collect();
        let mut questions = questions::Questions::read(api, &assets, databases).await?;
        for listed in list(&api.get("/api/dashboard").await?)? {
            let item = api.get(&format!("/api/dashboard/{}", id(&listed["id"]))).await?;
            let cards = each(&item["dashcards"])
                .flat_map(|card| each(&card["series"]).map(|more| &more["id"]).chain([&card["card_id"]]));
            let cards = cards.filter(|card| !card.is_null()).map(id).collect();
            assets.push(Asset {
                kind: AssetKind::Dashboard,
                id: id(&item["id"]),
                title: text(&item["name"]).to_owned(),
                link: Some(format!("{}/dashboard/{}", api.base, id(&item["id"]))),
                reads: questions.references(api, cards).await?,
                owners: emails.get(&id(&item["creator_id"])).cloned().into_iter().collect(),
                fields: fields(api, AssetKind::Dashboard, &item),
                ..Asset::default()
            });
        }
        Ok(assets)
    }

    async fn fields(&self, api: &Api, asset: &Asset) -> Result<Value> {
        Ok(fields(api, asset.kind, &api.get(&path(asset)).await?))
    }

    fn marked(&self, _: AssetKind, fields: &Value, mark: Option<&Mark>) -> Value {
        let review = match text(&fields["review"]) {
            "none" | "ours" if mark.is_some_and(Mark::is_green) => "ours",
            "ours" => "none",
            other => other,
        };
        json!({"description": note::merged(text(&fields["description"]), mark.map(Mark::text).as_deref()), "review": review})
    }

    async fn write(&self, api: &Api, asset: &Asset, before: &Value, after: &Value) -> Result<()> {
        if before["review"] != after["review"] {
            let status = (after["review"] == "ours").then_some("verified");
            let review = json!({
                "moderated_item_type": "dashboard", "moderated_item_id": asset.id.parse::<u64>().ok(),
                "status": status, "text": status.map(|_| REVIEW),
            });
            api.call(Method::POST, "/api/moderation-review", &review).await?;
        }
        api.call(Method::PUT, &path(asset), &json!({"description": filled(&after["description"])})).await.map(drop)
    }
}

fn path(asset: &Asset) -> String {
    format!("/api/{}/{}", if asset.kind == AssetKind::Dashboard { "dashboard" } else { "table" }, asset.id)
}

fn fields(api: &Api, kind: AssetKind, item: &Value) -> Value {
    let is_in_force = |review: &&Value| review["most_recent"] == true && review["status"] == "verified";
    let review = match each(&item["moderation_reviews"]).find(is_in_force) {
        _ if kind != AssetKind::Dashboard || api.context["content_verification"] != true => "impossible",
        Some(review) if review["text"] == REVIEW => "ours",
        Some(_) => "theirs",
        None => "none",
    };
    json!({"description": text(&item["description"]), "review": review})
}
