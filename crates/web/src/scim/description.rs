//! What a SCIM client may ask about the server.

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::{Call, Listing, MAX_RESULTS, answer, groups, users};

const CORE: &str = "urn:ietf:params:scim:schemas:core:2.0";

pub(super) async fn features(_: Call) -> Response {
    let (yes, no) = (json!({"supported": true}), json!({"supported": false}));
    let token = json!({"type": "oauthbearertoken", "name": "API token", "description": "The token of an admin's service account"});
    let features = json!({
        "schemas": [format!("{CORE}:ServiceProviderConfig")], "patch": yes, "changePassword": no, "sort": no, "etag": no,
        "bulk": {"supported": false, "maxOperations": 0, "maxPayloadSize": 0},
        "filter": {"supported": true, "maxResults": MAX_RESULTS}, "authenticationSchemes": [token],
    });
    answer(StatusCode::OK, features)
}

pub(super) async fn resource_types(_: Call) -> Response {
    let described = |name: &str| json!({"schemas": [format!("{CORE}:ResourceType")], "id": name, "name": name, "endpoint": format!("/{name}s"), "schema": format!("{CORE}:{name}")});
    Listing::default().page(["User", "Group"].map(described).into())
}

pub(super) async fn schemas(_: Call) -> Response {
    let plain = |name: &str, kind: &str| json!({"name": name, "type": kind, "multiValued": false, "required": name.ends_with("Name")});
    let list = |name: &str, parts: &[Value]| json!({"name": name, "type": "complex", "multiValued": true, "subAttributes": parts});
    let emails = list("emails", &[plain("value", "string"), plain("type", "string"), plain("primary", "boolean")]);
    let members = list("members", &[plain("value", "string"), plain("display", "string")]);
    let schema = |id: &str, attributes: &[Value]| json!({"schemas": [format!("{CORE}:Schema")], "id": id, "name": id.rsplit(':').next(), "attributes": attributes});
    Listing::default().page(vec![
        schema(users::SCHEMA, &[plain("userName", "string"), plain("active", "boolean"), emails]),
        schema(groups::SCHEMA, &[plain("displayName", "string"), members]),
    ])
}
