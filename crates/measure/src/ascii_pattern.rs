//! A fast path that matches simple anchored patterns, such as `^[A-Z]{2}-\d+$`, with byte lookup tables.

use std::ops::RangeInclusive;

use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// A longer run of single characters is left to the regular expression.
const MAX_FIXED: usize = 128;

/// Whether each byte is outside a character class. Non-ASCII bytes always are.
type Outside = [bool; 256];

/// An anchored pattern: fixed characters, at most one variable-length run, and fixed characters again.
#[derive(Debug, Clone, Default)]
pub(crate) struct AsciiPattern {
    head: Vec<Outside>,
    /// The run's class, and its allowed lengths.
    run: Option<(Outside, RangeInclusive<usize>)>,
    tail: Vec<Outside>,
}

impl AsciiPattern {
    pub fn of(pattern: &str) -> Option<Self> {
        let whole = regex_syntax::parse(pattern).ok()?;
        let HirKind::Concat(parts) = whole.kind() else { return None };
        let [first, parts @ .., last] = &parts[..] else { return None };
        if (first.kind(), last.kind()) != (&HirKind::Look(Look::Start), &HirKind::Look(Look::End)) {
            return None;
        }
        let mut ascii = Self::default();
        for part in parts {
            let (classes, times) = match part.kind() {
                HirKind::Repetition(rep) if rep.max == Some(rep.min) => (classes(&rep.sub)?, rep.min as usize),
                HirKind::Repetition(rep) if ascii.run.is_none() => {
                    let [class] = classes(&rep.sub)?[..] else { return None };
                    ascii.run = Some((class, rep.min as usize..=rep.max.map_or(usize::MAX, |most| most as usize)));
                    continue;
                }
                _ => (classes(part)?, 1),
            };
            let fixed = if ascii.run.is_some() { &mut ascii.tail } else { &mut ascii.head };
            if fixed.len() + classes.len().saturating_mul(times).min(MAX_FIXED + 1) > MAX_FIXED {
                return None;
            }
            fixed.extend(classes.repeat(times));
        }
        Some(ascii)
    }

    /// The class's byte ranges and the allowed lengths, if the whole pattern is one run.
    pub fn as_run(&self) -> Option<(Vec<RangeInclusive<u8>>, RangeInclusive<usize>)> {
        let (class, lengths) = self.run.as_ref().filter(|_| self.head.is_empty() && self.tail.is_empty())?;
        let members: Vec<u8> = (0..128).filter(|byte| !class[usize::from(*byte)]).collect();
        let ranges = members.chunk_by(|left, right| left + 1 == *right).map(|run| run[0]..=run[run.len() - 1]);
        Some((ranges.collect(), lengths.clone()))
    }

    /// `true` proves a match. `false` rules one out only for ASCII text.
    #[inline]
    pub fn fits(&self, text: &[u8]) -> bool {
        let Some(length) = text.len().checked_sub(self.head.len() + self.tail.len()) else { return false };
        let (head, rest) = text.split_at(self.head.len());
        let (run, tail) = rest.split_at(length);
        let mismatches = |classes: &[Outside], text: &[u8]| {
            classes.iter().zip(text).fold(false, |any, (class, byte)| any | class[usize::from(*byte)])
        };
        let run_fits =
            |(class, lengths): &(_, RangeInclusive<_>)| lengths.contains(&length) && !any_outside(class, run);
        self.run.as_ref().map_or(length == 0, run_fits)
            && !mismatches(&self.head, head)
            && !mismatches(&self.tail, tail)
    }
}

/// Scans fixed-width windows, the last of which overlaps, so that few branches depend on the length.
#[inline]
fn any_outside(class: &Outside, text: &[u8]) -> bool {
    let within = |any: bool, window: &[u8]| window.iter().fold(any, |any, byte| any | class[usize::from(*byte)]);
    match (text.last_chunk::<16>(), text.first_chunk::<8>().zip(text.last_chunk::<8>())) {
        (Some(last), _) => text[..text.len() - 1]
            .as_chunks::<16>()
            .0
            .iter()
            .fold(within(false, last), |any, window| within(any, window)),
        (None, Some((first, last))) => within(within(false, first), last),
        (None, None) => within(false, text),
    }
}

/// A lookup table for a class, or for each character of an ASCII literal.
fn classes(part: &Hir) -> Option<Vec<Outside>> {
    let of = |has: &dyn Fn(u8) -> bool| std::array::from_fn(|byte| byte >= 128 || !has(byte as u8));
    match part.kind() {
        HirKind::Literal(text) => {
            Some(text.0.iter().map(|letter| of(&|byte| byte == *letter)).collect()).filter(|_| text.0.is_ascii())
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
            let Some(ascii) = AsciiPattern::of(&pattern) else { return Ok(()) };
            let regex = regex::Regex::new(&pattern).unwrap();
            for text in texts {
                prop_assert_eq!(ascii.fits(text.as_bytes()), regex.is_match(&text) && text.is_ascii(), "{:?}", text);
                fitted.update(|count| count + usize::from(ascii.fits(text.as_bytes())));
            }
            Ok(())
        };
        let mut runner =
            TestRunner::new_with_rng(Config::with_cases(400), TestRng::deterministic_rng(Default::default()));
        runner.run(&(pattern, texts), agrees).unwrap();
        assert!(fitted.get() > 400);
    }
}
