//! SCIM 2.0 (RFC 7644), through which an identity provider adds people, changes their groups and shuts out leavers.

mod description;
mod groups;
mod users;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use hallmark_governance::{Actor, Right, authorize};
use hallmark_service::{App, Error};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::input::{Body, Params};
use crate::caller::identify;
use crate::problem::Problem;

const MAX_RESULTS: usize = 500;

type Answer = Result<Response, Refusal>;
/// A body or a query whose rejection the handler turns into SCIM's form.
type Sent = Result<Body<Value>, Problem>;
type Asked = Result<Params<Listing>, Problem>;

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/scim/v2/Users", get(users::list).post(users::create))
        .route("/scim/v2/Users/{id}", get(users::show).put(users::replace).patch(users::patch).delete(users::remove))
        .route("/scim/v2/Groups", get(groups::list).post(groups::create))
        .route(
            "/scim/v2/Groups/{id}",
            get(groups::show).put(groups::replace).patch(groups::patch).delete(groups::remove),
        )
        .route("/scim/v2/ServiceProviderConfig", get(description::features))
        .route("/scim/v2/ResourceTypes", get(description::resource_types))
        .route("/scim/v2/Schemas", get(description::schemas))
}

/// A request with an admin's token, and the id in its path, if it has one.
struct Call {
    app: App,
    admin: Actor,
    id: String,
}

/// A status, perhaps a `scimType`, and a message.
struct Refusal(StatusCode, Option<&'static str>, String);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    filter: Option<String>,
    start_index: Option<i64>,
    count: Option<i64>,
    excluded_attributes: Option<String>,
}

/// One attribute's change. Names are in lower case, since providers differ in how they write them.
struct Operation<'a> {
    verb: String,
    path: String,
    value: &'a Value,
}

impl FromRequestParts<App> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let (admin, _) = identify(app, &parts.headers, false).await?;
        authorize(&admin, Right::Administer, "provision accounts").map_err(Error::from)?;
        let id = Path::<String>::from_request_parts(parts, app).await.map(|Path(id)| id).unwrap_or_default();
        Ok(Self { app: app.clone(), admin, id })
    }
}

impl Listing {
    /// The value that the filter asks `attribute` to equal. No other filter is supported.
    fn wanted(&self, attribute: &str) -> Result<Option<String>, Refusal> {
        let read = |filter: &String| match filter.trim().splitn(3, ' ').collect::<Vec<_>>()[..] {
            [name, test, value] if name.eq_ignore_ascii_case(attribute) && test.eq_ignore_ascii_case("eq") => {
                serde_json::from_str::<String>(value).ok()
            }
            _ => None,
        };
        let unsupported = || {
            Refusal(
                StatusCode::BAD_REQUEST,
                Some("invalidFilter"),
                format!("the only filter is `{attribute} eq \"...\"`"),
            )
        };
        self.filter.as_ref().map(|filter| read(filter).ok_or_else(unsupported)).transpose()
    }

    fn page(&self, all: Vec<Value>) -> Response {
        let (total, start) = (all.len(), self.start_index.unwrap_or(1).max(1) as usize);
        let count = self.count.map_or(MAX_RESULTS, |count| count.clamp(0, MAX_RESULTS as i64) as usize);
        let some: Vec<_> = all.into_iter().skip(start - 1).take(count).collect();
        let schemas = ["urn:ietf:params:scim:api:messages:2.0:ListResponse"];
        answer(
            StatusCode::OK,
            json!({"schemas": schemas, "totalResults": total, "startIndex": start, "itemsPerPage": some.len(), "Resources": some}),
        )
    }
}

fn answer(status: StatusCode, body: Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/scim+json")], Json(body)).into_response()
}

/// An attribute, in any letter case.
fn attribute<'a>(object: &'a Value, name: &str) -> &'a Value {
    let found = object.as_object().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

/// The operations of a PATCH. One without a path becomes one for each attribute of its value.
fn operations(body: &Value) -> Result<Vec<Operation<'_>>, Refusal> {
    let mut all = Vec::new();
    for operation in attribute(body, "Operations").as_array().ok_or_else(|| invalid("a PATCH needs `Operations`"))? {
        let (verb, value) =
            (attribute(operation, "op").as_str().unwrap_or_default().to_lowercase(), attribute(operation, "value"));
        if !["add", "replace", "remove"].contains(&verb.as_str()) {
            return Err(invalid("`op` is `add`, `replace` or `remove`"));
        }
        let changed: Vec<_> = match attribute(operation, "path").as_str() {
            Some(path) => vec![(path, value)],
            None => value.as_object().into_iter().flatten().map(|(path, value)| (path.as_str(), value)).collect(),
        };
        // A path may start with its schema's URN.
        let short = |path: &str| path.trim().rsplit(':').next().unwrap_or_default().to_lowercase();
        all.extend(changed.into_iter().map(|(path, value)| Operation { verb: verb.clone(), path: short(path), value }));
    }
    Ok(all)
}

fn invalid(message: &str) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, Some("invalidValue"), message.to_owned())
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        match problem.status() {
            StatusCode::CONFLICT => Self(StatusCode::CONFLICT, Some("uniqueness"), problem.detail),
            StatusCode::UNPROCESSABLE_ENTITY => invalid(&problem.detail),
            status => Self(status, None, problem.detail),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Problem::from(error).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, kind, detail) = self;
        let mut body = json!({"schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"], "status": status.as_str(), "detail": detail});
        kind.into_iter().for_each(|kind| body["scimType"] = kind.into());
        answer(status, body)
    }
}
