//! Power BI has no call that sets an endorsement, so a badge is a note in a report's description.
//!
//! The admin scanner lists the reports and their tables, and Fabric's API writes the description.

mod power_query;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use hallmark_net::http;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Result, each, encoded, filled, list, send, text};
use crate::{Api, Asset, AssetKind, Catalog, Login, Mark, Reference, note};

const WORKSPACES: &str = "/v1.0/myorg/admin/workspaces";
const SCOPE: &str = "https://analysis.windows.net/powerbi/api/.default";
const MAX_DESCRIPTION: usize = 256;
const SCAN_SECONDS: u64 = 600;

pub(crate) struct PowerBi;

#[async_trait]
impl Catalog for PowerBi {
    fn kind(&self) -> &'static str {
        "powerbi"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["username", "token_url"]
    }

    async fn sign_in(&self, api: &mut Api, login: &Login) -> Result<()> {
        let url = login.token_url.clone().ok_or("it needs `token_url`")?;
        let form = [
            ("grant_type", "client_credentials"),
            ("scope", SCOPE),
            ("client_id", &login.username),
            ("client_secret", &login.secret),
        ];
        let token = send(http::client(&url, Duration::from_secs(30))?.post(url).form(&form)).await?;
        api.set_header("authorization", &format!("Bearer {}", text(&token["access_token"])))
    }

    async fn assets(&self, api: &Api) -> Result<Vec<Asset>> {
        let listed = api
            .get(&format!("{WORKSPACES}/modified?excludePersonalWorkspaces=true&excludeInActiveWorkspaces=true"))
            .await?;
        let (ids, mut workspaces): (Vec<_>, _) =
            (list(&listed)?.iter().map(|one| one["id"].clone()).collect(), Vec::new());
        for some in ids.chunks(100) {
            workspaces.extend(scan(api, some).await?);
        }
        let models = workspaces.iter().flat_map(|workspace| each(&workspace["datasets"]));
        let models: HashMap<_, _> = models.map(|model| (text(&model["id"]), references(model))).collect();
        let report = |workspace: &Value, report: &Value| {
            let [workspace, id] = [workspace, report].map(|item| encoded(text(&item["id"])));
            let unknown = || vec![Reference::Unknown(format!("the semantic model of {}", text(&report["name"])))];
            let owners = each(&report["users"]).filter(|user| user["reportUserAccessRight"] == "Owner");
            Asset {
                kind: AssetKind::Dashboard,
                link: Some(format!("{}/groups/{workspace}/reports/{id}", api.base.replace("//api.", "//app."))),
                id: format!("{workspace}/{id}"),
                title: text(&report["name"]).to_owned(),
                reads: models
                    .get(text(&report["datasetId"]))
                    .filter(|all| !all.is_empty())
                    .cloned()
                    .unwrap_or_else(unknown),
                owners: owners
                    .map(|user| &user["emailAddress"])
                    .chain([&report["createdBy"]])
                    .filter_map(filled)
                    .collect(),
                fields: text(&report["description"]).into(),
                ..Asset::default()
            }
        };
        // An app holds a copy of each of its reports.
        let originals = |workspace| each(workspace).filter(|report| report["appId"].is_null());
        Ok(workspaces
            .iter()
            .flat_map(|workspace| originals(&workspace["reports"]).map(|one| report(workspace, one)))
            .collect())
    }

    async fn fields(&self, api: &Api, asset: &Asset) -> Result<Value> {
        Ok(text(&send(api.request_at(Method::GET, &item(api, asset))).await?["description"]).into())
    }

    fn marked(&self, _: AssetKind, fields: &Value, mark: Option<&Mark>) -> Value {
        let room = MAX_DESCRIPTION.saturating_sub(note::merged(text(fields), Some("")).chars().count());
        let fitting = mark.filter(|mark| mark.headline.len().min(16) <= room).map(|mark| mark.text_within(room));
        note::merged(text(fields), fitting.as_deref()).into()
    }

    async fn write(&self, api: &Api, asset: &Asset, _: &Value, after: &Value) -> Result<()> {
        send(api.request_at(Method::PATCH, &item(api, asset)).json(&json!({"description": after}))).await.map(drop)
    }
}

fn item(api: &Api, asset: &Asset) -> String {
    let fabric = api.base.replace("//api.powerbi.com", "//api.fabric.microsoft.com");
    format!("{fabric}/v1/workspaces/{}", asset.id.replace('/', "/items/"))
}

async fn scan(api: &Api, ids: &[Value]) -> Result<Vec<Value>> {
    let start = format!("{WORKSPACES}/getInfo?datasetSchema=true&datasetExpressions=true&getArtifactUsers=true");
    let scan = encoded(text(&api.call(Method::POST, &start, &json!({"workspaces": ids})).await?["id"]));
    for _ in 0..SCAN_SECONDS / 2 {
        match text(&api.get(&format!("{WORKSPACES}/scanStatus/{scan}")).await?["status"]) {
            "Succeeded" => return list(&api.get(&format!("{WORKSPACES}/scanResult/{scan}")).await?["workspaces"]),
            "Failed" => return Err("its scan of the workspaces failed".into()),
            _ => tokio::time::sleep(Duration::from_secs(2)).await,
        }
    }
    Err("its scan of the workspaces did not end in ten minutes".into())
}

/// What a semantic model's tables read. Power BI makes the date tables by itself.
fn references(model: &Value) -> Vec<Reference> {
    let is_automatic = |name: &str| name.starts_with("LocalDateTable_") || name.starts_with("DateTableTemplate_");
    let tables = each(&model["tables"]).filter(|table| !is_automatic(text(&table["name"])));
    // A query whose load is off is among the expressions, and not among the tables.
    let shared = each(&model["expressions"]).map(|one| (text(&one["name"]), text(&one["expression"])));
    let queries: HashMap<_, _> = each(&model["tables"])
        .map(|table| (text(&table["name"]), text(&table["source"][0]["expression"])))
        .chain(shared)
        .collect();
    let read = |table: &Value| {
        let mut found: Vec<_> = each(&table["source"])
            .flat_map(|source| power_query::references(text(&source["expression"]), &queries))
            .collect();
        found.extend(found.is_empty().then_some(None));
        let unknown = Reference::Unknown(format!("the table {} of {}", text(&table["name"]), text(&model["name"])));
        found.into_iter().map(move |reference| reference.unwrap_or(unknown.clone()))
    };
    tables.flat_map(read).collect()
}
