//! DataHub shows a badge through two structured properties, which only Hallmark writes.

mod dataset;

use std::collections::HashMap;

use async_trait::async_trait;
use hallmark_governance::TrustLevel;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Result, each, encoded, filled, list, text};
use crate::{Api, Asset, AssetKind, Catalog, Login, Mark};

const BADGE: &str = "urn:li:structuredProperty:hallmark.badge";
const DETAILS: &str = "urn:li:structuredProperty:hallmark.details";
const BADGES: [(TrustLevel, &str); 6] = [
    (TrustLevel::Certified, "Certified"),
    (TrustLevel::SignedOff, "Signed off, not measured"),
    (TrustLevel::AtRisk, "At risk"),
    (TrustLevel::Recommended, "Not certified"),
    (TrustLevel::Deprecated, "Deprecated"),
    (TrustLevel::Revoked, "Revoked"),
];

pub(crate) struct DataHub;

#[async_trait]
impl Catalog for DataHub {
    fn kind(&self) -> &'static str {
        "datahub"
    }

    async fn sign_in(&self, api: &mut Api, login: &Login) -> Result<()> {
        api.set_header("authorization", &format!("Bearer {}", login.secret))?;
        api.set_header("x-restli-protocol-version", "2.0.0")?;
        let body = json!({"entities": ["domain"], "aspects": ["domainProperties"]});
        api.call(Method::POST, "/openapi/v3/entity/scroll?count=1", &body).await.map(drop)
    }

    async fn assets(&self, api: &Api) -> Result<Vec<Asset>> {
        let mut names = HashMap::new();
        for (kind, aspect, key) in [
            ("corpuser", "corpUserInfo", "email"),
            ("corpGroup", "corpGroupInfo", "email"),
            ("domain", "domainProperties", "name"),
            ("tag", "tagProperties", "name"),
            ("glossaryTerm", "glossaryTermInfo", "name"),
        ] {
            let named = |entity: &Value| Some((filled(&entity["urn"])?, filled(&entity[aspect]["value"][key])?));
            names.extend(scroll(api, kind, &[aspect], named).await?);
        }
        scroll(api, "dataset", &dataset::ASPECTS, |entity| dataset::asset(entity, &names)).await
    }

    async fn fields(&self, api: &Api, asset: &Asset) -> Result<Value> {
        let path = format!("/openapi/v3/entity/dataset/{}?aspects=structuredProperties", encoded(&asset.id));
        match api.get(&path).await {
            // It answers so for a dataset that has no property yet.
            Err(fault) if fault.status == Some(404) => api
                .get(&format!("/openapi/v3/entity/dataset/{}", encoded(&asset.id)))
                .await
                .map(|entity| fields(&entity)),
            read => Ok(fields(&read?)),
        }
    }

    fn marked(&self, _: AssetKind, _: &Value, mark: Option<&Mark>) -> Value {
        let badge = BADGES.iter().find(|(trust, _)| Some(*trust) == mark.map(|mark| mark.trust));
        json!({BADGE: badge.map(|(_, words)| words), DETAILS: mark.map(Mark::text)})
    }

    /// Defines the properties, unless that has been done: an admin may have changed how they are shown.
    async fn prepare(&self, api: &Api) -> Result<()> {
        for (urn, name) in [(BADGE, "Hallmark"), (DETAILS, "Hallmark details")] {
            match api.get(&format!("/openapi/v3/entity/structuredProperty/{}", encoded(urn))).await {
                Ok(known) if known["propertyDefinition"].is_object() => continue,
                Err(fault) if fault.status != Some(404) => return Err(fault),
                _ => {}
            }
            let mut definition = json!({
                "qualifiedName": urn.rsplit(':').next(), "displayName": name, "cardinality": "SINGLE", "immutable": false,
                "valueType": "urn:li:dataType:datahub.string", "entityTypes": ["urn:li:entityType:datahub.dataset"],
            });
            if urn == BADGE {
                definition["allowedValues"] =
                    BADGES.iter().map(|(_, words)| json!({"value": {"string": words}})).collect();
            }
            propose(api, urn, "propertyDefinition", "UPSERT", &definition).await?;
            let mut shown = json!({"showInAssetSummary": true, "showInSearchFilters": urn == BADGE, "showAsAssetBadge": urn == BADGE});
            if propose(api, urn, "structuredPropertySettings", "UPSERT", &shown).await.is_err() {
                // Only one property can be the badge, and another may have that place.
                shown["showAsAssetBadge"] = false.into();
                propose(api, urn, "structuredPropertySettings", "UPSERT", &shown).await?;
            }
        }
        Ok(())
    }

    async fn write(&self, api: &Api, asset: &Asset, before: &Value, after: &Value) -> Result<()> {
        let change = |urn: &str| match &after[urn] {
            Value::Null => json!({"op": "remove", "path": format!("/properties/{urn}"), "value": {}}),
            text => {
                json!({"op": "add", "path": format!("/properties/{urn}/"), "value": {"propertyUrn": urn, "values": [{"string": text}]}})
            }
        };
        let changes: Vec<_> =
            [BADGE, DETAILS].into_iter().filter(|urn| before[urn] != after[urn]).map(change).collect();
        let patch =
            json!({"arrayPrimaryKeys": {"properties": ["propertyUrn", "attribution\u{241f}source"]}, "patch": changes});
        propose(api, &asset.id, "structuredProperties", "PATCH", &patch).await
    }
}

fn fields(entity: &Value) -> Value {
    let value = |urn: &str| {
        let property =
            each(&entity["structuredProperties"]["value"]["properties"]).find(|one| one["propertyUrn"] == urn);
        property.map(|property| text(&property["values"][0]["string"]))
    };
    json!({BADGE: value(BADGE), DETAILS: value(DETAILS)})
}

async fn scroll<T>(api: &Api, kind: &str, aspects: &[&str], read: impl Fn(&Value) -> Option<T>) -> Result<Vec<T>> {
    let (mut all, mut cursor, body) = (Vec::new(), String::new(), json!({"entities": [kind], "aspects": aspects}));
    loop {
        let page = api.call(Method::POST, &format!("/openapi/v3/entity/scroll?count=100{cursor}"), &body).await?;
        let entities = list(&page["entities"])?;
        all.extend(entities.iter().filter_map(&read));
        match filled(&page["scrollId"]).filter(|_| !entities.is_empty()) {
            Some(next) => cursor = format!("&scrollId={}", encoded(&next)),
            None => return Ok(all),
        }
    }
}

async fn propose(api: &Api, urn: &str, aspect: &str, change: &str, value: &Value) -> Result<()> {
    // The value is bytes, written as a string with one character for each, so it must be ASCII.
    let escape = |unit: u16| {
        u8::try_from(unit).ok().filter(u8::is_ascii).map_or(format!("\\u{unit:04x}"), |byte| char::from(byte).into())
    };
    let value: String = value.to_string().encode_utf16().map(escape).collect();
    let content_type = if change == "PATCH" { "application/json-patch+json" } else { "application/json" };
    let proposal = json!({
        "entityType": urn.split(':').nth(2), "entityUrn": urn, "changeType": change, "aspectName": aspect,
        "aspect": {"value": value, "contentType": content_type},
    });
    api.call(Method::POST, "/aspects?action=ingestProposal", &json!({"proposal": proposal, "async": "false"}))
        .await
        .map(drop)
}
