//! Patterns of the commonest shape, matched by tables of bytes: `^[A-Z]{2}-\d+$`.

use std::ops::RangeInclusive;

use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// A longer run of single characters is left to the regular expression.
const MOST_FIXED: usize = 128;

/// Whether each byte is outside a class. All that are not ASCII are.
type Strangers = [bool; 256];

/// From the start of a text to its end: single characters, at most one run of any length, and single characters again.
#[derive(Debug, Clone, Default)]
pub(crate) struct AsciiPattern {
    head: Vec<Strangers>,
    /// The class, and how many there may be of it.
    run: Option<(Strangers, RangeInclusive<usize>)>,
    tail: Vec<Strangers>,
}

impl AsciiPattern {
    pub fn of(pattern: &str) -> Option<Self> {
        let whole = regex_syntax::parse(pattern).ok()?;
        let HirKind::Concat(parts) = whole.kind() else { return None };
        let [first, parts @ .., last] = &parts[..] else { return None };
        if (first.kind(), last.kind()) != (&HirKind::Look(Look::Start), &HirKind::Look(Look::End)) {
            return None;
        }
        let mut stencil = Self::default();
        for part in parts {
            let (classes, times) = match part.kind() {
                HirKind::Repetition(own) if own.max == Some(own.min) => (classes(&own.sub)?, own.min as usize),
                HirKind::Repetition(own) if stencil.run.is_none() => {
                    let [class] = classes(&own.sub)?[..] else { return None };
                    stencil.run = Some((class, own.min as usize..=own.max.map_or(usize::MAX, |most| most as usize)));
                    continue;
                }
                _ => (classes(part)?, 1),
            };
            let fixed = if stencil.run.is_some() { &mut stencil.tail } else { &mut stencil.head };
            if fixed.len() + classes.len().saturating_mul(times).min(MOST_FIXED + 1) > MOST_FIXED {
                return None;
            }
            fixed.extend(classes.repeat(times));
        }
        Some(stencil)
    }

    /// The ranges of its class and the lengths that it allows, if it is only a run.
    pub fn as_run(&self) -> Option<(Vec<RangeInclusive<u8>>, RangeInclusive<usize>)> {
        let (class, lengths) = self.run.as_ref().filter(|_| self.head.is_empty() && self.tail.is_empty())?;
        let members: Vec<u8> = (0..128).filter(|byte| !class[usize::from(*byte)]).collect();
        let ranges = members.chunk_by(|left, right| left + 1 == *right).map(|own| own[0]..=own[own.len() - 1]);
        Some((ranges.collect(), lengths.clone()))
    }

    /// A text that fits matches the pattern. One that does not may match it too, if it is not ASCII.
    #[inline]
    pub fn fits(&self, text: &[u8]) -> bool {
        let Some(length) = text.len().checked_sub(self.head.len() + self.tail.len()) else { return false };
        let (head, rest) = text.split_at(self.head.len());
        let (run, tail) = rest.split_at(length);
        let strays = |classes: &[Strangers], text: &[u8]| {
            classes.iter().zip(text).fold(false, |any, (class, byte)| any | class[usize::from(*byte)])
        };
        let run_fits =
            |(class, lengths): &(_, RangeInclusive<_>)| lengths.contains(&length) && !has_stranger(class, run);
        self.run.as_ref().map_or(length == 0, run_fits) && !strays(&self.head, head) && !strays(&self.tail, tail)
    }
}

/// Looks at windows of a fixed width, the last of which overlaps, so that few branches depend on the length.
#[inline]
fn has_stranger(class: &Strangers, text: &[u8]) -> bool {
    let within = |any: bool, window: &[u8]| window.iter().fold(any, |any, byte| any | class[usize::from(*byte)]);
    match (text.last_chunk::<16>(), text.first_chunk::<8>().zip(text.last_chunk::<8>())) {
        (Some(last), _) => {
            text[..text.len() - 1].as_chunks::<16>().0.iter().fold(within(false, last), |any, own| within(any, own))
        }
        (None, Some((first, last))) => within(within(false, first), last),
        (None, None) => within(false, text),
    }
}

/// One for each character of a class or of an ASCII literal.
fn classes(part: &Hir) -> Option<Vec<Strangers>> {
    let of = |has: &dyn Fn(u8) -> bool| std::array::from_fn(|byte| byte >= 128 || !has(byte as u8));
    match part.kind() {
        HirKind::Literal(text) => {
            Some(text.0.iter().map(|own| of(&|byte| byte == *own)).collect()).filter(|_| text.0.is_ascii())
        }
        HirKind::Class(Class::Unicode(class)) => {
            Some(vec![of(&|byte| class.iter().any(|range| (range.start()..=range.end()).contains(&byte.into())))])
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, TestRng, TestRunner};

    use super::*;

    #[test]
    fn a_text_fits_only_if_it_matches_and_ascii_that_matches_fits() {
        let class = select(vec!["a", "ab", "[ab]", "[^a]", ".", "é", "(?i:a)", "[a-cé]", r"\n", "(a|bb)"]);
        let piece = (class, select(vec!["", "", "+", "*", "?", "{2}", "{0}", "{1,20}", "+?"]));
        let pattern = prop::collection::vec(piece.prop_map(|(class, times)| format!("{class}{times}")), 1..4);
        let texts = prop::collection::vec("[abAé\n]{0,4}|[ab]{0,70}|a{0,40}[bé\n]a{0,40}", 40);
        let fitted = std::cell::Cell::new(0);
        let agrees = |(pieces, texts): (Vec<String>, Vec<String>)| {
            let pattern = format!("^{}$", pieces.concat());
            let Some(stencil) = AsciiPattern::of(&pattern) else { return Ok(()) };
            let regex = regex::Regex::new(&pattern).unwrap();
            for text in texts {
                prop_assert_eq!(stencil.fits(text.as_bytes()), regex.is_match(&text) && text.is_ascii(), "{:?}", text);
                fitted.update(|count| count + usize::from(stencil.fits(text.as_bytes())));
            }
            Ok(())
        };
        let mut runner =
            TestRunner::new_with_rng(Config::with_cases(400), TestRng::deterministic_rng(Default::default()));
        runner.run(&(pattern, texts), agrees).unwrap();
        assert!(fitted.get() > 400);
    }
}
