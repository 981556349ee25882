//! SCIM's users. Hallmark keeps a person's email address, which is the `userName`, and whether they are `active`.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use hallmark_service::{AccountChange, Error, Person, Succession};
use hallmark_text::names;
use serde_json::{Value, json};

use super::{Answer, Asked, Call, Refusal, Sent, answer, attribute, invalid, operations};

pub(super) const SCHEMA: &str = "urn:ietf:params:scim:schemas:core:2.0:User";

pub(super) async fn list(call: Call, asked: Asked) -> Answer {
    let listing = asked?.0;
    let people = call.app.identity.directory_people(&call.admin, listing.wanted("userName")?.as_deref()).await?;
    Ok(listing.page(people.iter().map(resource).collect()))
}

pub(super) async fn create(call: Call, sent: Sent) -> Answer {
    let body = sent?.0;
    let email = attribute(&body, "userName")
        .as_str()
        .ok_or_else(|| invalid("`userName` must be the person's email address"))?;
    let person =
        call.app.identity.provision(&call.admin, email, flag(attribute(&body, "active"))?.unwrap_or(true)).await?;
    Ok(answer(StatusCode::CREATED, resource(&person)))
}

pub(super) async fn show(call: Call) -> Answer {
    Ok(answer(StatusCode::OK, resource(&find(&call).await?)))
}

pub(super) async fn replace(call: Call, sent: Sent) -> Answer {
    let body = sent?.0;
    update(call, attribute(&body, "userName"), attribute(&body, "active")).await
}

pub(super) async fn patch(call: Call, sent: Sent) -> Answer {
    let body = sent?.0;
    let operations = operations(&body)?;
    let last = |path: &str| {
        operations.iter().rfind(|operation| operation.path == path).map_or(&Value::Null, |found| found.value)
    };
    update(call, last("username"), last("active")).await
}

/// Closes the account for good.
pub(super) async fn remove(call: Call) -> Answer {
    call.app.identity.leave(&call.admin, &find(&call).await?.email, Succession::default(), false).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn update(call: Call, name: &Value, active: &Value) -> Answer {
    let (person, active) = (find(&call).await?, flag(active)?);
    // Entra renames a person as it shuts them out, and that must not fail.
    if active != Some(false) && name.as_str().is_some_and(|name| names::fold(name) != person.email) {
        let message = "an account's address cannot change; add the new one, and hand the tables over".to_owned();
        return Err(Refusal(StatusCode::BAD_REQUEST, Some("mutability"), message));
    }
    let change = AccountChange { disabled: active.map(|active| !active), ..AccountChange::default() };
    let account = call.app.identity.change_account(&call.admin, &person.email, change).await?;
    Ok(answer(StatusCode::OK, resource(&Person { is_active: !account.disabled, ..person })))
}

async fn find(call: &Call) -> Result<Person, Error> {
    let found =
        call.app.identity.directory_people(&call.admin, Some(&email(&call.id).unwrap_or_default())).await?.pop();
    found.ok_or_else(|| Error::not_found("there is no such user"))
}

/// Entra sends a flag as a string.
fn flag(value: &Value) -> Result<Option<bool>, Refusal> {
    let read = || value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok());
    (!value.is_null()).then(|| read().ok_or_else(|| invalid("`active` is true or false"))).transpose()
}

fn resource(person: &Person) -> Value {
    json!({
        "schemas": [SCHEMA], "id": id(&person.email), "userName": person.email, "active": person.is_active,
        "emails": [{"value": person.email, "type": "work", "primary": true}], "meta": {"resourceType": "User"},
    })
}

pub(super) fn id(email: &str) -> String {
    hex::encode(email)
}

pub(super) fn email(id: &str) -> Option<String> {
    String::from_utf8(hex::decode(id).ok()?).ok()
}
