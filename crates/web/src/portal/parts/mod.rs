//! Reusable page components. User input must reach them only through a template, which escapes it.

pub(super) mod badge;
pub(super) mod charts;
pub(super) mod checks;
pub(super) mod diff;
pub(super) mod entries;
pub(super) mod evidence;
pub(super) mod lineage;
pub(super) mod lists;
pub(super) mod offers;
pub(super) mod past;
pub(super) mod remedies;
pub(super) mod terms;
mod trend;

use std::borrow::Borrow;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use askama::Template;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// HTML that a template inserts as it is.
#[derive(Debug, Clone, Default)]
pub(super) struct Markup(pub String);

impl Markup {
    pub fn of(template: impl Template) -> Self {
        Self(template.to_string())
    }
}

impl fmt::Display for Markup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl askama::filters::HtmlSafe for Markup {}

/// An icon from `icons.html`.
pub(super) fn icon(name: &'static str) -> Markup {
    Markup(format!(r##"<svg class="icon" aria-hidden="true"><use href="#i-{name}"/></svg>"##))
}

/// Renders a message, with text between backticks as code.
pub(super) fn prose(text: impl AsRef<str>) -> Markup {
    #[derive(Template)]
    #[template(
        ext = "html",
        source = "{% for part in parts %}{% if loop.index0 % 2 == 1 %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}{% endfor %}"
    )]
    struct Prose<'a> {
        parts: Vec<&'a str>,
    }
    let text = text.as_ref();
    Markup::of(Prose { parts: if text.matches('`').count() % 2 == 0 { text.split('`').collect() } else { vec![text] } })
}

/// Like [`prose`], with a capital letter and a full stop.
pub(super) fn sentence(text: impl AsRef<str>) -> Markup {
    let text = text.as_ref();
    // A name keeps its own letter case.
    let starts_with_name =
        text.split(' ').next().is_some_and(|word| word.trim_end_matches('.').contains(['.', '_', '@']));
    prose(
        if starts_with_name { text.to_owned() } else { capitalised(text) }
            + if text.ends_with(['.', '?']) { "" } else { "." },
    )
}

pub(super) fn capitalised(text: impl AsRef<str>) -> String {
    let mut chars = text.as_ref().chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// `1 table`, `1,200 tables`.
pub(super) fn count(count: impl Borrow<usize>, noun: &str) -> String {
    hallmark_text::words::counted(*count.borrow() as u64, noun)
}

/// `pending_review` as `Pending review`.
pub(super) fn label(name: impl AsRef<str>) -> String {
    capitalised(name.as_ref().replace('_', " "))
}

/// Percent-encodes a name as one path segment.
pub(super) fn segment(name: impl ToString) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-');
    utf8_percent_encode(&name.to_string(), RESERVED).to_string()
}

pub(super) fn table_path(name: impl ToString) -> String {
    format!("/datasets/{}", segment(name))
}

pub(super) fn contract_path(name: impl ToString) -> String {
    format!("/governance/contracts/{}", segment(name))
}

/// A link to a table's page. The FQN may wrap after a dot.
pub(super) fn table_link(name: impl ToString) -> Markup {
    #[derive(Template)]
    #[template(
        ext = "html",
        source = r#"<a class="table" href="{{ self::table_path(name) }}" aria-label="{{ name }}">{% for part in name.split_inclusive('.') %}{% if loop.last %}<b>{{ part }}</b>{% else %}{{ part }}{% endif %}{% endfor %}</a>"#
    )]
    struct Link {
        name: String,
    }
    Markup::of(Link { name: name.to_string() })
}

/// The placeholder for an empty list, with an optional link.
pub(super) fn empty(picture: &'static str, title: &str, advice: &str, next: Option<&(&str, &str)>) -> Markup {
    #[derive(Template)]
    #[template(path = "parts/empty.html")]
    struct Empty<'a> {
        picture: Markup,
        title: &'a str,
        advice: &'a str,
        next: Option<(&'a str, &'a str)>,
    }
    Markup::of(Empty { picture: icon(picture), title, advice, next: next.copied() })
}

/// An id that nothing else on the page has.
pub(super) fn unique() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("p{:x}", COUNT.fetch_add(1, Ordering::Relaxed))
}
