//! Forms for tokens, passwords and accounts.

use crate::portal::form::{Field, Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::viewer::Viewer;
use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use hallmark_governance::{Actor, Right, Role, authorize};
use hallmark_service::{Access, AccountChange, Error, Result};
use hallmark_text::names;

const TOKENS: &str = "/tokens";
pub(super) const PEOPLE: &str = "/admin/people";

/// A page that shows a secret, which must not travel in a URL or a cookie.
#[derive(Template)]
#[template(path = "pages/secret.html")]
struct Secret<'a> {
    title: &'a str,
    advice: &'a str,
    secret: String,
    back: &'a str,
}

pub async fn token(_: Viewer) -> Result<Form> {
    let fields = vec![
        Kind::Text.field("label", "What it is for").required().half(),
        Kind::Number
            .field("days", "Days that it is good for")
            .value(hallmark_service::Accounts::TOKEN_DAYS)
            .required()
            .half(),
    ];
    Ok(Form::new("New token", "Whoever has it can do all that you can.", "Create", TOKENS.to_owned(), fields))
}

pub async fn create_token(viewer: Viewer) -> Result<Response> {
    let secret = viewer
        .app
        .identity
        .create_token(&viewer.actor, viewer.input.get("label"), viewer.input.number("days")?)
        .await?;
    let page = Secret { title: "Your new token", advice: "Copy it now. It is not shown again.", secret, back: TOKENS };
    Ok(viewer.page(page.title, &page).into_response())
}

pub async fn revoke_token(viewer: Viewer) -> Result<Notice> {
    viewer.app.identity.revoke_token(&viewer.actor, viewer.input.get("id")).await?;
    Ok(Notice::done("The token is revoked."))
}

pub async fn password(_: Viewer) -> Result<Form> {
    let intro = "Once you have chosen a new one, you are signed out everywhere else. Your tokens stay good.";
    Ok(Form::new("Change your password", intro, "Continue", TOKENS.to_owned(), Vec::new()))
}

pub async fn change_password(viewer: Viewer) -> Result<Response> {
    Ok(Redirect::to(&format!("/join/{}", viewer.app.identity.password_link(&viewer.actor).await?)).into_response())
}

pub async fn account(viewer: Viewer) -> Result<Form> {
    authorize(&viewer.actor, Right::Administer, "add an account")?;
    let mut fields = vec![Kind::Email.field("email", "Email").required()];
    fields.extend(rights(&[Role::Analyst], &[]));
    fields.push(
        Kind::Check
            .field("service", "It is a program, not a person")
            .help("It gets a token, and never reviews or owns."),
    );
    Ok(Form::new(
        "Add an account",
        "You get a link to pass on, with which they choose a password.",
        "Add",
        PEOPLE.to_owned(),
        fields,
    ))
}

pub async fn admit(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let access = viewer
        .app
        .identity
        .admit(&viewer.actor, input.get("email"), &chosen_roles(&viewer), &input.list("groups"), input.is_on("service"))
        .await?;
    Ok(show_access(&viewer, input.get("email"), access))
}

pub async fn restoration(viewer: Viewer) -> Result<Form> {
    let intro = "A person gets a new link to choose a password, and a program a new token. Change History records that you did this.";
    Ok(on_account(&holder(&viewer).await?, "Restore access", intro, "Continue", Vec::new()))
}

pub async fn restore(viewer: Viewer) -> Result<Response> {
    Ok(show_access(&viewer, &viewer.name, viewer.app.identity.restore_access(&viewer.actor, &viewer.name).await?))
}

pub async fn roles(viewer: Viewer) -> Result<Form> {
    let account = holder(&viewer).await?;
    let intro = "Being named as a table's owner or steward grants that role there too.";
    Ok(on_account(&account, "Roles and groups", intro, "Save", rights(&account.roles, &account.groups).into()))
}

pub async fn set_roles(viewer: Viewer) -> Result<Response> {
    let change =
        AccountChange { roles: Some(chosen_roles(&viewer)), groups: Some(viewer.input.list("groups")), disabled: None };
    viewer.app.identity.change_account(&viewer.actor, &viewer.name, change).await?;
    Ok(Notice::done("Saved.").then(PEOPLE))
}

pub async fn set_disabled(viewer: Viewer) -> Result<Notice> {
    let change = AccountChange { disabled: Some(viewer.input.is_on("disabled")), ..AccountChange::default() };
    let account = viewer.app.identity.change_account(&viewer.actor, &viewer.name, change).await?;
    Ok(Notice::done(if account.disabled {
        "The account is disabled. It keeps its tables."
    } else {
        "The account is enabled."
    }))
}

pub(super) async fn holder(viewer: &Viewer) -> Result<Actor> {
    let accounts = viewer.app.identity.accounts(&viewer.actor).await?.items;
    let found = accounts.into_iter().find(|view| view.actor.email == names::fold(&viewer.name));
    found.map(|view| view.actor).ok_or_else(|| Error::not_found("there is no such account"))
}

fn on_account(account: &Actor, title: &str, intro: &str, button: &'static str, fields: Vec<Field>) -> Form {
    Form { subject: account.email.clone(), ..Form::new(title, intro, button, PEOPLE.to_owned(), fields) }
}

fn rights(roles: &[Role], groups: &[String]) -> [Field; 2] {
    let words = |role| match role {
        Role::Engineer => "Engineer: writes contracts, runs checks and submits",
        Role::Steward => "Steward: also reviews, renews and deprecates",
        Role::Owner => "Owner: also certifies and revokes",
        Role::Admin => "Admin: manages accounts, sources and policies",
        Role::Analyst => "Analyst: reads validated and certified tables",
        Role::Consumer => "Consumer: reads certified tables",
        Role::Auditor => "Auditor: reads and exports the record",
    };
    [
        Kind::Checks
            .field("roles", "Roles")
            .options(Role::ALL.map(|role| (role.name(), words(role))))
            .values(roles.iter().map(|role| role.name())),
        Kind::Text
            .field("groups", "Groups")
            .value(groups.join(", "))
            .help("A source can be limited to some groups. Put commas between them."),
    ]
}

fn chosen_roles(viewer: &Viewer) -> Vec<Role> {
    Role::ALL.into_iter().filter(|role| viewer.input.all("roles").any(|name| name == role.name())).collect()
}

fn show_access(viewer: &Viewer, email: &str, access: Access) -> Response {
    let (advice, secret) = match access {
        Access::Link(code) => {
            ("Send them this link. It works once, within a week.", format!("{}/join/{code}", viewer.site))
        }
        Access::Token(token) => ("This is its token, good for a year. It is not shown again.", token),
    };
    let title = format!("Access for {}", names::fold(email));
    viewer.page(&title, &Secret { title: &title, advice, secret, back: PEOPLE }).into_response()
}
