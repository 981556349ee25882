//! A form, described once: shown, sent, and if it is refused, shown again with what was typed.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use hallmark_service::{App, Result};

use super::frame::Notice;
use super::parts::{Markup, prose, sentence};
use super::viewer::{Sender, Viewer};
use super::{HOME, Shown, address};
use crate::problem::Problem;

#[derive(Default)]
pub(super) struct Sheet {
    pub title: String,
    /// What it is about, such as a table.
    pub subject: String,
    pub intro: String,
    /// What the person decides on.
    pub evidence: Option<Markup>,
    pub fields: Vec<Field>,
    pub button: &'static str,
    /// A second button, which sends `preview`.
    pub preview: Option<&'static str>,
    pub is_grave: bool,
    /// Where Cancel leads.
    pub back: String,
    /// Where it is sent, if not to its own address.
    pub action: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Field {
    name: String,
    label: String,
    kind: Kind,
    help: String,
    values: Vec<String>,
    /// Each value, with its words.
    options: Vec<(String, String)>,
    is_required: bool,
    is_half: bool,
    is_tracked: bool,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    #[default]
    Text,
    Email,
    Date,
    Number,
    /// Text that cannot be changed.
    Fixed,
    Area,
    Code,
    /// Text that is pasted, or chosen as a file.
    File,
    Select,
    Check,
    Checks,
    Radios,
    Hidden,
    /// A hidden field that says what the sheet shows now, whatever an earlier one did.
    Shown,
    Heading,
}

#[derive(Template)]
#[template(path = "sheet.html")]
struct Filled<'a> {
    viewer: &'a Viewer,
    sheet: &'a Sheet,
    problem: Option<&'a Problem>,
    is_dialog: bool,
}

/// The route of a form: `sheet` describes it, and `send` does what it asks.
pub(super) fn form<S, D>(sheet: fn(Viewer) -> S, send: fn(Viewer) -> D) -> MethodRouter<App>
where
    S: Future<Output = Result<Sheet>> + Send + 'static,
    D: Future<Output = Result<Response>> + Send + 'static,
{
    get(move |viewer: Viewer| async move { sheet(viewer.clone()).await?.page(&viewer, None) }).post(
        move |Sender(viewer): Sender| async move {
            let sent = if viewer.typed.is_on("preview") { None } else { Some(send(viewer.clone()).await) };
            match sent.transpose().map_err(Problem::from) {
                Ok(Some(response)) => Ok(response),
                refused => sheet(viewer.clone()).await?.page(&viewer, refused.err()),
            }
        },
    )
}

/// The route of a button that takes no typing. A refusal is told on the page that it was on.
pub(super) fn button<D>(send: fn(Viewer) -> D) -> MethodRouter<App>
where
    D: Future<Output = Result<Notice>> + Send + 'static,
{
    post(move |Sender(viewer): Sender| async move {
        let notice = send(viewer.clone()).await.unwrap_or_else(|error| Notice::refused(&error.into()));
        notice.then(&viewer.back_or(HOME))
    })
}

impl Viewer {
    /// The page that a form was opened from.
    pub fn back_or(&self, otherwise: &str) -> String {
        address::ours(self.typed.get("back")).unwrap_or(otherwise).to_owned()
    }

    /// The fields of a [`button`] that comes back to this page.
    pub fn returning(&self) -> Markup {
        let back = askama::filters::escape(self.address.whole(), askama::filters::Html).map(|back| back.to_string());
        Markup(format!(r#"{}<input type="hidden" name="back" value="{}">"#, self.proof(), back.unwrap_or_default()))
    }
}

impl Sheet {
    pub fn new(title: &str, intro: &str, button: &'static str, back: String, fields: Vec<Field>) -> Self {
        Self { title: title.to_owned(), intro: intro.to_owned(), button, back, fields, ..Self::default() }
    }

    pub fn dialog(&self, viewer: &Viewer) -> Markup {
        Markup::of(Filled { viewer, sheet: self, problem: None, is_dialog: true })
    }

    fn has_file(&self) -> bool {
        self.fields.iter().any(|field| field.kind == Kind::File)
    }

    fn page(&self, viewer: &Viewer, problem: Option<Problem>) -> Shown {
        let status = problem.as_ref().map_or(StatusCode::OK, Problem::status);
        viewer.page_as(
            status,
            &self.title,
            &Filled { viewer, sheet: self, problem: problem.as_ref(), is_dialog: false },
            None,
        )
    }
}

impl Kind {
    pub fn field(self, name: &str, label: &str) -> Field {
        Field { name: name.to_owned(), label: label.to_owned(), kind: self, ..Field::default() }
    }
}

impl Field {
    pub fn hidden(name: &str, value: impl ToString) -> Self {
        Kind::Hidden.field(name, "").value(value)
    }

    pub fn heading(words: &str) -> Self {
        Kind::Heading.field("", words)
    }

    pub fn value(self, value: impl ToString) -> Self {
        self.values([value])
    }

    pub fn values(self, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { values: values.into_iter().map(|value| value.to_string()).collect(), ..self }
    }

    pub fn on(self, is_on: bool) -> Self {
        self.values(is_on.then_some("on"))
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// The choices or, for text, what is suggested.
    pub fn options(self, options: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Self {
        Self {
            options: options.into_iter().map(|(value, words)| (value.to_string(), words.to_string())).collect(),
            ..self
        }
    }

    pub fn suggests(self, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.options(values.into_iter().map(|value| (value, "")))
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn half(self) -> Self {
        Self { is_half: true, ..self }
    }

    /// Sends what it opened with too, so that only a change is acted on. See [`Typed::changed`](super::typed::Typed::changed).
    pub fn tracked(self) -> Self {
        Self { is_tracked: true, ..self }
    }
}

impl Filled<'_> {
    fn values<'a>(&'a self, field: &'a Field) -> Vec<&'a str> {
        let is_typed = self.viewer.has_sent && field.kind != Kind::Shown;
        if is_typed {
            self.viewer.typed.all(&field.name).collect()
        } else {
            field.values.iter().map(String::as_str).collect()
        }
    }

    fn value<'a>(&'a self, field: &'a Field) -> &'a str {
        self.values(field).first().copied().unwrap_or_default()
    }

    fn has(&self, field: &Field, option: &str) -> bool {
        self.values(field).contains(&option)
    }

    fn opened_with(&self, field: &Field) -> String {
        let sent = self.viewer.typed.given(&format!("was.{}", field.name)).filter(|_| self.viewer.has_sent);
        sent.map_or_else(|| field.values.join(","), str::to_owned)
    }

    /// The refusal, with the field's label in the place of its name.
    fn fault(&self, field: &Field) -> Option<String> {
        let problem = self.problem.filter(|problem| problem.field() == Some(&field.name))?;
        Some(problem.detail.replace(&format!("`{}`", field.name), &format!("“{}”", field.label)))
    }

    fn faults(&self) -> Vec<String> {
        let of_field = self.sheet.fields.iter().find_map(|field| self.fault(field));
        of_field
            .map(|fault| vec![fault])
            .or(self.problem.map(|problem| Notice::refused(problem).details))
            .unwrap_or_default()
    }

    fn attributes(&self, field: &Field, position: &usize) -> Markup {
        let is_first = self.sheet.fields.iter().position(|own| !own.label.is_empty()) == Some(*position);
        let is_faulty = self.fault(field).is_some();
        let flags = [
            (field.is_required && field.kind != Kind::File, " required"),
            (is_faulty, r#" aria-invalid="true""#),
            (is_faulty || (is_first && self.is_dialog), " autofocus"),
        ];
        let flags: String = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).collect();
        Markup(format!(r#"id="field-{position}" aria-describedby="about-{position}"{flags}"#))
    }
}
