//! Declarative forms. One description renders a form, handles its POST, and shows it again with the input on an error.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use hallmark_service::{App, Result};

use super::frame::Notice;
use super::parts::{Markup, prose, sentence};
use super::viewer::{Submitter, Viewer};
use super::{HOME, PageResult, address};
use crate::problem::Problem;

#[derive(Default)]
pub(super) struct Form {
    pub title: String,
    /// What the form is about, such as a table.
    pub subject: String,
    pub intro: String,
    /// Shown above the fields, to inform the user's decision.
    pub evidence: Option<Markup>,
    pub fields: Vec<Field>,
    pub button: &'static str,
    /// Buttons in its place, each with the `status` that it sends. The last is the usual one.
    pub statuses: Vec<(&'static str, &'static str)>,
    /// A second button, which sends `preview`.
    pub preview: Option<&'static str>,
    pub is_destructive: bool,
    /// Where Cancel leads.
    pub back: String,
    /// The URL to post to, if not the form's own.
    pub action: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Field {
    name: String,
    label: String,
    kind: Kind,
    help: String,
    values: Vec<String>,
    /// Each option's value and label.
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
    /// A hidden field that always has the current value, never the submitted one.
    Current,
    Heading,
}

#[derive(Template)]
#[template(path = "form.html")]
struct FormView<'a> {
    viewer: &'a Viewer,
    form: &'a Form,
    problem: Option<&'a Problem>,
    is_dialog: bool,
}

/// The route of a form: `build` describes it, and `send` handles its submission.
pub(super) fn form<S, D>(build: fn(Viewer) -> S, send: fn(Viewer) -> D) -> MethodRouter<App>
where
    S: Future<Output = Result<Form>> + Send + 'static,
    D: Future<Output = Result<Response>> + Send + 'static,
{
    get(move |viewer: Viewer| async move { build(viewer.clone()).await?.page(&viewer, None) }).post(
        move |Submitter(viewer): Submitter| async move {
            let sent = if viewer.input.is_on("preview") { None } else { Some(send(viewer.clone()).await) };
            match sent.transpose().map_err(Problem::from) {
                Ok(Some(response)) => Ok(response),
                refused => build(viewer.clone()).await?.page(&viewer, refused.err()),
            }
        },
    )
}

/// The route of a button without input fields. An error is shown as a notice on the button's page.
pub(super) fn button<D>(send: fn(Viewer) -> D) -> MethodRouter<App>
where
    D: Future<Output = Result<Notice>> + Send + 'static,
{
    post(move |Submitter(viewer): Submitter| async move {
        let notice = send(viewer.clone()).await.unwrap_or_else(|error| Notice::refused(&error.into()));
        notice.then(&viewer.back_or(HOME))
    })
}

impl Viewer {
    /// The page that a form was opened from.
    pub fn back_or(&self, otherwise: &str) -> String {
        address::local_path(self.input.get("back")).unwrap_or(otherwise).to_owned()
    }

    /// The hidden fields of a [`button`] that returns to this page.
    pub fn button_fields(&self) -> Markup {
        let back = askama::filters::escape(self.address.whole(), askama::filters::Html).map(|back| back.to_string());
        let (csrf, back) = (self.csrf_field(), back.unwrap_or_default());
        Markup(format!(r#"{csrf}<input type="hidden" name="back" value="{back}">"#))
    }
}

impl Form {
    pub fn new(title: &str, intro: &str, button: &'static str, back: String, fields: Vec<Field>) -> Self {
        Self { title: title.to_owned(), intro: intro.to_owned(), button, back, fields, ..Self::default() }
    }

    pub fn dialog(&self, viewer: &Viewer) -> Markup {
        Markup::of(FormView { viewer, form: self, problem: None, is_dialog: true })
    }

    fn has_file(&self) -> bool {
        self.fields.iter().any(|field| field.kind == Kind::File)
    }

    fn page(&self, viewer: &Viewer, problem: Option<Problem>) -> PageResult {
        let status = problem.as_ref().map_or(StatusCode::OK, Problem::status);
        let view = FormView { viewer, form: self, problem: problem.as_ref(), is_dialog: false };
        viewer.page_as(status, &self.title, &view, None)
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

    /// The options of a choice field, or the suggestions of a text field.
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

    /// Also submits the initial value, so that [`FormData::changed`](super::form_data::FormData::changed) can compare.
    pub fn tracked(self) -> Self {
        Self { is_tracked: true, ..self }
    }
}

impl FormView<'_> {
    fn values<'a>(&'a self, field: &'a Field) -> Vec<&'a str> {
        let is_typed = self.viewer.has_sent && field.kind != Kind::Current;
        if is_typed {
            self.viewer.input.all(&field.name).collect()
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
        let sent = self.viewer.input.given(&format!("was.{}", field.name)).filter(|_| self.viewer.has_sent);
        sent.map_or_else(|| field.values.join(","), str::to_owned)
    }

    /// The field's error, with its label instead of its name.
    fn fault(&self, field: &Field) -> Option<String> {
        let problem = self.problem.filter(|problem| problem.field() == Some(&field.name))?;
        Some(problem.detail.replace(&format!("`{}`", field.name), &format!("“{}”", field.label)))
    }

    fn faults(&self) -> Vec<String> {
        let of_field = self.form.fields.iter().find_map(|field| self.fault(field));
        of_field
            .map(|fault| vec![fault])
            .or(self.problem.map(|problem| Notice::refused(problem).details))
            .unwrap_or_default()
    }

    fn attributes(&self, field: &Field, position: &usize) -> Markup {
        let is_first = self.form.fields.iter().position(|other| !other.label.is_empty()) == Some(*position);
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
