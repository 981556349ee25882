//! Apache Superset certifies datasets and dashboards, and shows a warning on a dataset.
//!
//! A certification names its certifier there. So one by another person stays, with Hallmark's warning beside it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Map, Value, json};

use crate::api::{Result, each, exchange, filled, id, list, text};
use crate::{Api, Asset, AssetKind, Catalog, Login, Mark, Reference, note};

const CERTIFIER: &str = "Hallmark";

pub(crate) struct Superset;

#[async_trait]
impl Catalog for Superset {
    fn kind(&self) -> &'static str {
        "superset"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["username"]
    }

    async fn sign_in(&self, api: &mut Api, login: &Login) -> Result<()> {
        let body = |provider| json!({"username": login.username, "password": login.secret, "provider": provider});
        let tokens = match api.call(Method::POST, "/api/v1/security/login", &body("db")).await {
            Err(refusal) if matches!(refusal.status, Some(400 | 401)) => {
                api.call(Method::POST, "/api/v1/security/login", &body("ldap")).await.map_err(|_| refusal)?
            }
            answer => answer?,
        };
        api.set_header("authorization", &format!("Bearer {}", text(&tokens["access_token"])))?;
        let (headers, token) = exchange(api.request(Method::GET, "/api/v1/security/csrf_token/")).await?;
        let cookies =
            headers.get_all("set-cookie").into_iter().filter_map(|line| line.to_str().ok()?.split(';').next());
        api.set_header("cookie", &cookies.collect::<Vec<_>>().join("; "))?;
        api.set_header("x-csrftoken", text(&token["result"]))?;
        // Over HTTPS, its defence against forged requests also asks for this.
        api.set_header("referer", &api.base.clone())
    }

    async fn assets(&self, api: &Api) -> Result<Vec<Asset>> {
        let mut assets: Vec<_> = all(api, "dataset").await?.iter().map(dataset).collect();
        let datasets: HashMap<_, _> = assets.iter().map(|asset| (asset.id.clone(), asset.reads[0].clone())).collect();
        let mut reads = HashMap::<_, BTreeSet<_>>::new();
        for chart in all(api, "chart").await? {
            let known = datasets.get(&id(&chart["datasource_id"])).filter(|_| chart["datasource_type"] == "table");
            let unknown = || Reference::Unknown(format!("the chart {}", text(&chart["slice_name"])));
            for dashboard in each(&chart["dashboards"]) {
                reads.entry(id(&dashboard["id"])).or_default().insert(known.cloned().unwrap_or_else(unknown));
            }
        }
        let host = url::Url::parse(&api.base).ok();
        assets.extend(all(api, "dashboard").await?.iter().map(|item| Asset {
            kind: AssetKind::Dashboard,
            id: id(&item["id"]),
            title: text(&item["dashboard_title"]).to_owned(),
            link: host.as_ref().and_then(|host| host.join(text(&item["url"])).ok()).map(String::from),
            reads: reads.remove(&id(&item["id"])).into_iter().flatten().collect(),
            owners: each(&item["owners"]).filter_map(|owner| filled(&owner["email"])).collect(),
            fields: dashboard_fields(item),
            ..Asset::default()
        }));
        Ok(assets)
    }

    async fn fields(&self, api: &Api, asset: &Asset) -> Result<Value> {
        let item = &api.get(&path(asset)).await?["result"];
        Ok(if asset.kind == AssetKind::Dashboard { dashboard_fields(item) } else { dataset_fields(item) })
    }

    fn marked(&self, kind: AssetKind, fields: &Value, mark: Option<&Mark>) -> Value {
        let (mut fields, is_green) = (fields.clone(), mark.is_some_and(Mark::is_green));
        let certifier = Some(text(&fields["certifier"])).filter(|name| !name.is_empty() && *name != CERTIFIER);
        let certifier = certifier.or(is_green.then_some(CERTIFIER)).unwrap_or_default().to_owned();
        // A dashboard has no warning, so its details have every mark.
        let detail = mark.filter(|_| is_green || kind == AssetKind::Dashboard).map(Mark::text);
        fields["details"] = note::merged(text(&fields["details"]), detail.as_deref()).into();
        fields["certifier"] = certifier.into();
        if kind != AssetKind::Dashboard {
            let warning = mark.filter(|mark| mark.warns()).map(Mark::text);
            fields["warning"] = note::merged(text(&fields["warning"]), warning.as_deref()).into();
        }
        fields
    }

    async fn write(&self, api: &Api, asset: &Asset, _: &Value, after: &Value) -> Result<()> {
        let [certifier, details, warning] = ["certifier", "details", "warning"].map(|key| filled(&after[key]));
        let body = if asset.kind == AssetKind::Dashboard {
            json!({"certified_by": certifier, "certification_details": details})
        } else {
            let mut extra = after["rest"].as_object().ok_or("its `extra` is not a JSON object")?.clone();
            let parts = [("certified_by", certifier), ("details", details)].into_iter();
            let certification: Map<_, _> =
                parts.filter_map(|(key, text)| Some((key.to_owned(), text?.into()))).collect();
            extra.extend((!certification.is_empty()).then(|| ("certification".to_owned(), certification.into())));
            extra.extend(warning.map(|warning| ("warning_markdown".to_owned(), warning.into())));
            // An update that leaves this setting out turns it off.
            json!({"extra": Value::from(extra).to_string(), "always_filter_main_dttm": after["filters_by_time"]})
        };
        api.call(Method::PUT, &path(asset), &body).await.map(drop)
    }
}

/// An edit during the listing moves an item between pages, so a list that comes out short is read again.
async fn all(api: &Api, kind: &str) -> Result<Vec<Value>> {
    let mut found = BTreeMap::new();
    for _ in 0..3 {
        for page in 0.. {
            let answer = api.get(&format!("/api/v1/{kind}/?q=(page:{page},page_size:100)")).await?;
            let items = list(&answer["result"])?;
            let is_past_end = items.is_empty();
            found.extend(items.into_iter().map(|item| (item["id"].as_u64(), item)));
            if Some(found.len() as u64) >= answer["count"].as_u64() {
                return Ok(found.into_values().collect());
            } else if is_past_end {
                break;
            }
        }
    }
    Err(format!("its list of {kind}s kept changing while it was read").into())
}

fn path(asset: &Asset) -> String {
    format!("/api/v1/{}/{}", if asset.kind == AssetKind::Dashboard { "dashboard" } else { "dataset" }, asset.id)
}

fn dataset(item: &Value) -> Asset {
    let (connection, title) =
        (text(&item["database"]["database_name"]).to_owned(), text(&item["table_name"]).to_owned());
    let (database, schema) = (filled(&item["catalog"]), filled(&item["schema"]));
    let (kind, reference) = match filled(&item["sql"]) {
        Some(text) => (AssetKind::Query, Reference::Sql { connection, database, schema, text }),
        None => (AssetKind::Table, Reference::Table { connection, database, schema, table: title.clone() }),
    };
    Asset { kind, id: id(&item["id"]), title, reads: vec![reference], fields: dataset_fields(item), ..Asset::default() }
}

fn dataset_fields(item: &Value) -> Value {
    let mut rest = filled(&item["extra"]).map_or(json!({}), |extra| serde_json::from_str(&extra).unwrap_or_default());
    let [certification, warning] = ["certification", "warning_markdown"]
        .map(|key| rest.as_object_mut().and_then(|rest| rest.remove(key)).unwrap_or_default());
    json!({
        "certifier": text(&certification["certified_by"]),
        "details": text(&certification["details"]),
        "warning": text(&warning),
        "rest": rest,
        "filters_by_time": item["always_filter_main_dttm"] == true,
    })
}

fn dashboard_fields(item: &Value) -> Value {
    json!({"certifier": text(&item["certified_by"]), "details": text(&item["certification_details"])})
}
