//! A pattern, spelled out so that it means the same to every engine: no flag, shorthand or named class is left.

use hallmark_measure::Pattern;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind, Look, Repetition};

use super::Lowering;
use crate::Result;
use crate::dialect::Dialect;

/// PostgreSQL's greatest count in braces.
const MOST_REPEATS: u32 = 255;
const WORD: &str = "[0-9A-Za-z_]";

impl Lowering<'_> {
    pub(super) fn matches(&self, text: &str, pattern: &Pattern) -> Result<String> {
        let parsed = ParserBuilder::new().utf8(false).build().parse(pattern.translated());
        let spelled = self.dialect.native_pattern(pattern).or_else(|| spell(&parsed.ok()?, self.dialect));
        let spelled = spelled.ok_or_else(|| self.untranslatable("the pattern has no counterpart there"))?;
        Ok(self.dialect.matches(text, &self.dialect.string(&spelled)))
    }
}

fn spell(node: &Hir, dialect: &dyn Dialect) -> Option<String> {
    let each = |parts: &[Hir]| parts.iter().map(|part| spell(part, dialect)).collect::<Option<Vec<_>>>();
    Some(match node.kind() {
        HirKind::Empty => "(?:)".to_owned(),
        HirKind::Literal(own) => std::str::from_utf8(&own.0).ok()?.chars().map(|c| character(c, dialect)).collect(),
        HirKind::Class(Class::Unicode(own)) => class(own, dialect),
        HirKind::Class(Class::Bytes(own)) => class(&own.to_unicode_class()?, dialect),
        HirKind::Look(Look::Start) => "^".to_owned(),
        HirKind::Look(Look::End) => dialect.end_of_text().to_owned(),
        HirKind::Look(Look::StartLF) => "(?:^|(?<=\\n))".to_owned(),
        HirKind::Look(Look::EndLF) => "(?![^\\n])".to_owned(),
        HirKind::Look(Look::WordAscii) => format!("(?:(?<={WORD})(?!{WORD})|(?<!{WORD})(?={WORD}))"),
        // On files it also holds within a character of several bytes, which no engine can look into.
        HirKind::Look(_) => return None,
        HirKind::Repetition(own) => repeated(own, dialect)?,
        HirKind::Capture(own) => spell(&own.sub, dialect)?,
        HirKind::Concat(parts) => each(parts)?.concat(),
        HirKind::Alternation(parts) => format!("(?:{})", each(parts)?.join("|")),
    })
}

/// Whether it is greedy has no bearing on whether it matches.
fn repeated(Repetition { min, max, sub, .. }: &Repetition, dialect: &dyn Dialect) -> Option<String> {
    let own = spell(sub, dialect)?;
    let own = if matches!(sub.kind(), HirKind::Class(_)) { own } else { format!("(?:{own})") };
    if max.unwrap_or(*min) <= MOST_REPEATS {
        return Some(format!("{own}{{{min},{}}}", max.map(|max| max.to_string()).unwrap_or_default()));
    }
    let runs = |count: u32, from: &str| {
        format!("{own}{{{from}{MOST_REPEATS}}}").repeat((count / MOST_REPEATS) as usize)
            + &format!("{own}{{{from}{}}}", count % MOST_REPEATS)
    };
    Some(runs(*min, "") + &max.map_or_else(|| format!("{own}*"), |max| runs(max - min, "0,")))
}

fn class(own: &ClassUnicode, dialect: &dyn Dialect) -> String {
    let mut others = own.clone();
    others.negate();
    let is_negated = own.ranges().first().is_none_or(|first| first.start() == '\0') && !others.ranges().is_empty();
    let range = |own: &regex_syntax::hir::ClassUnicodeRange| match (own.start(), own.end()) {
        (first, last) if first == last || (last.is_ascii() && dialect.prefers_listed_characters()) => {
            (first..=last).map(|c| character(c, dialect)).collect()
        }
        (first, last) => format!("{}-{}", character(first, dialect), character(last, dialect)),
    };
    let ranges: String = if is_negated { &others } else { own }.ranges().iter().map(range).collect();
    format!("[{}{ranges}]", if is_negated { "^" } else { "" })
}

fn character(c: char, dialect: &dyn Dialect) -> String {
    if c.is_ascii_alphanumeric() { c.to_string() } else { dialect.escape(c) }
}
