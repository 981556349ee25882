//! SCIM's groups. A group's `displayName` is what a source's `readers` and `[oidc.roles]` call it.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use hallmark_service::{Error, Group, GroupEdit};
use hallmark_text::names;
use serde_json::{Value, json};

use super::{Answer, Asked, Call, Operation, Refusal, Sent, answer, attribute, invalid, operations, users};

pub(super) const SCHEMA: &str = "urn:ietf:params:scim:schemas:core:2.0:Group";

pub(super) async fn list(call: Call, asked: Asked) -> Answer {
    let (listing, mut groups) = (asked?.0, call.app.identity.directory_groups(&call.admin).await?);
    if let Some(name) = listing.wanted("displayName")? {
        groups.retain(|group| names::fold(&group.name) == names::fold(&name));
    }
    if listing.excluded_attributes.as_ref().is_some_and(|names| names.contains("members")) {
        groups.iter_mut().for_each(|group| group.members.clear());
    }
    Ok(listing.page(groups.iter().map(resource).collect()))
}

pub(super) async fn create(call: Call, sent: Sent) -> Answer {
    let body = sent?.0;
    let edits = vec![rename(attribute(&body, "displayName"))?, GroupEdit::Add(emails(attribute(&body, "members")))];
    Ok(answer(StatusCode::CREATED, resource(&call.app.identity.edit_group(&call.admin, None, edits).await?)))
}

pub(super) async fn show(call: Call) -> Answer {
    let found = call.app.identity.directory_groups(&call.admin).await?.into_iter().find(|group| group.id == call.id);
    Ok(answer(StatusCode::OK, resource(&found.ok_or_else(|| Error::not_found("there is no such group"))?)))
}

pub(super) async fn replace(call: Call, sent: Sent) -> Answer {
    let body = sent?.0;
    let members = GroupEdit::Add(emails(attribute(&body, "members")));
    edit(call, vec![rename(attribute(&body, "displayName"))?, GroupEdit::RemoveAll, members]).await
}

pub(super) async fn patch(call: Call, sent: Sent) -> Answer {
    let (body, mut edits) = (sent?.0, Vec::new());
    for Operation { verb, path, value } in operations(&body)? {
        match (verb.as_str(), path.as_str()) {
            (_, "displayname") => edits.push(rename(value)?),
            ("add", "members") => edits.push(GroupEdit::Add(emails(value))),
            ("replace", "members") => edits.extend([GroupEdit::RemoveAll, GroupEdit::Add(emails(value))]),
            ("remove", "members") if value.is_null() => edits.push(GroupEdit::RemoveAll),
            ("remove", "members") => edits.push(GroupEdit::Remove(emails(value))),
            ("remove", _)
                if let Some(id) = path
                    .strip_prefix("members[value eq \"")
                    .and_then(|rest| rest.strip_suffix("\"]"))
                    .filter(|id| !id.contains('"')) =>
            {
                edits.push(GroupEdit::Remove(users::email(id).into_iter().collect()));
            }
            // To pass over this would leave someone in a group that they should be out of.
            _ if path.starts_with("members") => {
                return Err(Refusal(
                    StatusCode::BAD_REQUEST,
                    Some("invalidPath"),
                    format!("`{verb}` on `{path}` is not supported"),
                ));
            }
            _ => {}
        }
    }
    edit(call, edits).await
}

pub(super) async fn remove(call: Call) -> Answer {
    call.app.identity.remove_group(&call.admin, &call.id).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn edit(call: Call, edits: Vec<GroupEdit>) -> Answer {
    Ok(answer(StatusCode::OK, resource(&call.app.identity.edit_group(&call.admin, Some(&call.id), edits).await?)))
}

fn rename(name: &Value) -> Result<GroupEdit, Refusal> {
    Ok(GroupEdit::Rename(name.as_str().ok_or_else(|| invalid("a group needs a `displayName`"))?.to_owned()))
}

/// The people in a list of members, or in one member.
fn emails(members: &Value) -> Vec<String> {
    let all = members.as_array().map_or(std::slice::from_ref(members), Vec::as_slice);
    all.iter().filter_map(|member| users::email(attribute(member, "value").as_str()?)).collect()
}

fn resource(group: &Group) -> Value {
    let members: Vec<_> =
        group.members.iter().map(|email| json!({"value": users::id(email), "display": email})).collect();
    json!({"schemas": [SCHEMA], "id": group.id, "displayName": group.name, "members": members, "meta": {"resourceType": "Group"}})
}
