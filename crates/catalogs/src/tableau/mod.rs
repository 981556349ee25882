//! Tableau certifies a table, or gives it a data quality warning, which it also shows on every workbook below.

use async_trait::async_trait;
use hallmark_governance::TrustLevel;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::{Result, each, encoded, filled, list, send, text};
use crate::{Api, Asset, AssetKind, Catalog, Login, Mark, Reference, note};

/// That of Tableau 2023.1.
const REST: &str = "/api/3.19";
const NAME: &str = "name schema fullName database { name ... on DatabaseServer { hostName } }";

pub(crate) struct Tableau;

#[async_trait]
impl Catalog for Tableau {
    fn kind(&self) -> &'static str {
        "tableau"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["username"]
    }

    async fn sign_in(&self, api: &mut Api, login: &Login) -> Result<()> {
        let token = [("personalAccessTokenName", &*login.username), ("personalAccessTokenSecret", &login.secret)];
        let body = element("credentials", &token, &element("site", &[("contentUrl", &login.site)], ""));
        let credentials = &call(api, Method::POST, &format!("{REST}/auth/signin"), body).await?["credentials"];
        let pages = if login.site.is_empty() { String::new() } else { format!("/site/{}", encoded(&login.site)) };
        api.context =
            json!({"rest": format!("{REST}/sites/{}", encoded(text(&credentials["site"]["id"]))), "pages": pages});
        api.set_header("x-tableau-auth", text(&credentials["token"]))
    }

    async fn assets(&self, api: &Api) -> Result<Vec<Asset>> {
        let wanted = format!(
            "luid {NAME} isCertified certificationNote dataQualityWarnings {{ luid message isActive warningType }}"
        );
        let table = |item: &Value| Asset {
            id: text(&item["luid"]).to_owned(),
            title: text(&item["fullName"]).to_owned(),
            reads: vec![reference(item)],
            fields: fields(item, &item["dataQualityWarnings"]),
            ..Asset::default()
        };
        let mut assets: Vec<_> = all(api, "databaseTables", &wanted).await?.iter().map(table).collect();
        // A table that is embedded in a workbook has no id in the REST API.
        assets.retain(|asset| !asset.id.is_empty());
        let wanted = format!(
            "luid name vizportalUrlId containsUnsupportedCustomSql owner {{ email username }} upstreamTables {{ {NAME} }}"
        );
        let workbook = |item: &Value| {
            let unknown =
                (item["containsUnsupportedCustomSql"] == true).then(|| Reference::Unknown("custom SQL".to_owned()));
            Asset {
                kind: AssetKind::Dashboard,
                id: text(&item["luid"]).to_owned(),
                title: text(&item["name"]).to_owned(),
                link: Some(format!(
                    "{}/#{}/workbooks/{}",
                    api.base,
                    text(&api.context["pages"]),
                    text(&item["vizportalUrlId"])
                )),
                reads: each(&item["upstreamTables"]).map(reference).chain(unknown).collect(),
                owners: filled(&item["owner"]["email"]).or(filled(&item["owner"]["username"])).into_iter().collect(),
                ..Asset::default()
            }
        };
        assets.extend(all(api, "workbooks", &wanted).await?.iter().map(workbook));
        Ok(assets)
    }

    /// Asks the REST API, since the Metadata API lags behind a write.
    async fn fields(&self, api: &Api, asset: &Asset) -> Result<Value> {
        if asset.kind == AssetKind::Dashboard {
            return Ok(Value::Null);
        }
        let (site, id) = (text(&api.context["rest"]), encoded(&asset.id));
        let table = api.get(&format!("{site}/tables/{id}")).await?;
        let warnings = api.get(&format!("{site}/dataQualityWarnings/table/{id}")).await?;
        Ok(fields(&table["table"], &warnings["dataQualityWarningList"]["dataQualityWarning"]))
    }

    /// The certification follows a badge that warns, whoever set it. A workbook can have none.
    fn marked(&self, kind: AssetKind, fields: &Value, mark: Option<&Mark>) -> Value {
        let mut fields = fields.clone();
        if kind == AssetKind::Dashboard {
            return fields;
        }
        let (warning, was_ours) = (mark.filter(|mark| mark.warns()), note::says_certified(text(&fields["note"])));
        let is_theirs = fields["is_certified"] == true && !was_ours && warning.is_none();
        fields["is_certified"] = (mark.is_some_and(Mark::is_green) || is_theirs).into();
        fields["note"] = note::merged(text(&fields["note"]), mark.map(Mark::text).as_deref()).into();
        fields["warning"] = note::merged(text(&fields["warning"]), warning.map(Mark::text).as_deref()).into();
        if let Some(mark) = warning {
            fields["is_active"] = true.into();
            if note::theirs(text(&fields["warning"])).is_none() {
                fields["type"] = if mark.trust == TrustLevel::Deprecated { "DEPRECATED" } else { "WARNING" }.into();
            }
        }
        fields
    }

    async fn write(&self, api: &Api, asset: &Asset, before: &Value, after: &Value) -> Result<()> {
        let (site, id) = (text(&api.context["rest"]), encoded(&asset.id));
        let certification =
            [("isCertified", &*after["is_certified"].to_string()), ("certificationNote", text(&after["note"]))];
        call(api, Method::PUT, &format!("{site}/tables/{id}"), element("table", &certification, "")).await?;
        if ["warning", "type", "is_active"].iter().all(|key| before[key] == after[key]) {
            return Ok(());
        }
        let warning = [
            ("isActive", &*after["is_active"].to_string()),
            ("message", text(&after["warning"])),
            ("type", text(&after["type"])),
        ];
        let warning = &warning[..if before["type"] == after["type"] { 2 } else { 3 }];
        let (warning, warnings) = (element("dataQualityWarning", warning, ""), format!("{site}/dataQualityWarnings"));
        match filled(&after["warning_id"]).map(|known| format!("{warnings}/{}", encoded(&known))) {
            Some(known) if after["warning"] == "" => send(api.request(Method::DELETE, &known)).await,
            Some(known) => call(api, Method::PUT, &known, warning).await,
            None => call(api, Method::POST, &format!("{warnings}/table/{id}"), warning).await,
        }
        .map(drop)
    }
}

/// The nodes of one of the Metadata API's lists.
async fn all(api: &Api, kind: &str, wanted: &str) -> Result<Vec<Value>> {
    let query = format!(
        "query ($after: String) {{ page: {kind}Connection(first: 100, after: $after) {{ nodes {{ {wanted} }} pageInfo {{ hasNextPage endCursor }} }} }}"
    );
    let (mut nodes, mut after) = (Vec::new(), Value::Null);
    loop {
        let answer = api
            .call(Method::POST, "/api/metadata/graphql", &json!({"query": query, "variables": {"after": after}}))
            .await?;
        // An answer with errors may lack some of a workbook's tables.
        if let Some(error) = each(&answer["errors"]).next() {
            return Err(format!("its Metadata API answered: {}", text(&error["message"])).into());
        }
        let page = &answer["data"]["page"];
        nodes.extend(list(&page["nodes"])?);
        after = page["pageInfo"]["endCursor"].clone();
        if page["pageInfo"]["hasNextPage"] != true {
            return Ok(nodes);
        }
    }
}

/// `name` may be a caption, while `fullName`, such as `[public].[orders]`, is what the database calls the table.
fn reference(table: &Value) -> Reference {
    let mut parts = text(&table["fullName"]).rsplit('.').map(|part| part.trim_matches(['[', ']', '"', '`']).to_owned());
    let (name, schema) = (parts.next().filter(|name| !name.is_empty()), parts.next());
    Reference::Table {
        connection: text(&table["database"]["hostName"]).to_owned(),
        database: filled(&table["database"]["name"]),
        schema: schema.or(filled(&table["schema"])),
        table: name.unwrap_or_else(|| text(&table["name"]).to_owned()),
    }
}

/// Hallmark's warning goes in the one that has its note, or else in a person's active one.
fn fields(table: &Value, warnings: &Value) -> Value {
    let is_true = |flag: &Value| *flag == true || *flag == "true";
    let ours = each(warnings).find(|warning| note::found(text(&warning["message"])).is_some());
    let warning = ours.or(each(warnings).find(|warning| is_true(&warning["isActive"]))).unwrap_or(&Value::Null);
    json!({
        "is_certified": is_true(&table["isCertified"]),
        "note": text(&table["certificationNote"]),
        "warning_id": warning["id"],
        "warning": text(&warning["message"]),
        "type": filled(&warning["type"]).or(filled(&warning["warningType"])).map(|name| name.to_uppercase()),
        "is_active": is_true(&warning["isActive"]),
    })
}

async fn call(api: &Api, method: Method, path: &str, content: String) -> Result<Value> {
    send(api.request(method, path).header("content-type", "text/xml; charset=utf-8").body(element(
        "tsRequest",
        &[],
        &content,
    )))
    .await
}

fn element(name: &str, attributes: &[(&str, &str)], content: &str) -> String {
    let escape = |c: char| if "&<>\"\n\r\t".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() };
    let attribute =
        |(key, value): &(&str, &str)| format!(" {key}=\"{}\"", value.chars().map(escape).collect::<String>());
    format!("<{name}{}>{content}</{name}>", attributes.iter().map(attribute).collect::<String>())
}
