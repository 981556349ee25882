//! Searches and ranks tables by their names, columns, descriptions and tags.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use hallmark_text::names;

use crate::search::Search;
use crate::search::summary::DatasetSummary;
use crate::{Result, locked};

const MAX_WORDS: usize = 12;
/// How many words of a question are read, including stop words.
const MAX_READ: usize = 200;
const MAX_LETTERS: usize = 64;
/// Stop words. A question's are ignored, and a search's need not be found.
const STOP_WORDS: &str = "a about all an and any are at be best by can certified could data dataset do does each find for from get give has \
    have how i in is it list look many me much my need of on or our per please see should show table tell that the there this to trust \
    use used want was we were what when where which who with would you am okay ok rely reliable safe trustworthy";

const TRUST_WORDS: [&str; 7] = ["trust", "trustworthy", "rely", "reliable", "safe", "certified", "ok"];

pub struct Hit {
    pub summary: Arc<DatasetSummary>,
    /// Each of the table's words that matched, and where it is.
    pub matches: Vec<(String, Place)>,
    /// The words that were looked for, and that the table does not have.
    pub missing: Vec<String>,
    /// Whether the question names the table.
    pub is_asked_about: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Matching {
    /// A search: each word must be found.
    EveryWord,
    /// A question: the tables that match most of its words.
    BestOfQuestion,
}

/// The field in which a word matched, most significant first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Name,
    Tag,
    Schema,
    Column,
    Description,
    Notes,
    ColumnDescription,
}

/// A word's index in the vocabulary and its [`Place`], packed together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Term(u32);

impl Term {
    const PLACES: [Place; 7] = [
        Place::Name,
        Place::Tag,
        Place::Schema,
        Place::Column,
        Place::Description,
        Place::Notes,
        Place::ColumnDescription,
    ];

    fn new(word: u32, place: Place) -> Self {
        Self(word << 3 | place as u32)
    }

    fn word(self) -> usize {
        (self.0 >> 3) as usize
    }

    fn place(self) -> Place {
        Self::PLACES[(self.0 & 7) as usize]
    }
}

/// Every word of any summary so far. A query is compared with each word once, not once per table.
#[derive(Default)]
pub(crate) struct Vocabulary {
    words: Vec<Arc<str>>,
    positions: HashMap<Arc<str>, u32>,
}

impl Search {
    /// The number of matches, and a page of them. Tables that a question names come first, then certified tables, then
    /// the most relevant.
    pub async fn search(
        &self,
        text: &str,
        matching: Matching,
        only_certified: bool,
        (skip, most): (usize, usize),
    ) -> Result<(usize, Vec<Hit>)> {
        let (summaries, is_question) = (self.summaries().await?, matching == Matching::BestOfQuestion);
        let (asked_about, rest) = if is_question { names_in(text, &summaries) } else { (Vec::new(), text.to_owned()) };
        let mut wanted: Vec<_> =
            words(&rest).filter(|word| !is_question || !is_stop_word(word)).take(MAX_WORDS).collect();
        wanted.dedup();
        let has_keyword = !wanted.iter().all(|word| is_stop_word(word));
        let is_needed: Vec<_> = wanted.iter().map(|word| !has_keyword || !is_stop_word(word)).collect();
        let known = locked(&self.cache.vocabulary).words.clone();
        let found: Vec<_> = wanted
            .iter()
            .zip(&is_needed)
            .map(|(word, is_needed)| best_terms(word, *is_needed, &known, &summaries))
            .collect();
        let missing = |position: usize| {
            (0..wanted.len()).filter(|word| is_needed[*word] && found[*word][position].is_none()).collect::<Vec<_>>()
        };
        let whole = names::fold(text);
        let weigh = |(position, summary): (usize, &Arc<DatasetSummary>)| {
            let points = || found.iter().filter_map(|of_word| of_word[position]).map(|(points, _)| points);
            let is_named = summary.key == whole || summary.dataset.fqn.table.eq_ignore_ascii_case(&whole);
            // A match on the schema alone is not enough.
            let has_own_word =
                || found.iter().filter_map(|of_word| of_word[position]).any(|(_, term)| term.place() != Place::Schema);
            let fits =
                (found.iter().zip(&is_needed).all(|(of_word, is_needed)| !is_needed || of_word[position].is_some())
                    || (is_question && has_own_word()))
                    && (!wanted.is_empty() || whole.is_empty());
            let is_hit =
                (fits || asked_about.contains(&position)) && (!only_certified || summary.dataset.certified().is_some());
            is_hit.then(|| (position, points().sum::<u32>() + if is_named { 1000 } else { 0 }))
        };
        let mut hits: Vec<_> = summaries.iter().enumerate().filter_map(weigh).collect();
        if is_question {
            // Otherwise a certified table that matches one weak word would outrank the intended table.
            let best = hits.iter().map(|(_, points)| points % 1000).max().unwrap_or(0);
            let count = |position: usize| found.iter().filter(|of_word| of_word[position].is_some()).count();
            let most = hits.iter().map(|(position, _)| count(*position)).max().unwrap_or(0);
            hits.retain(|(position, points)| {
                points * 2 >= best
                    || asked_about.contains(position)
                    || (summaries[*position].is_green() && count(*position) == most)
            });
        }
        hits.sort_by_key(|(position, points)| {
            (!asked_about.contains(position), summaries[*position].rank(), Reverse(*points))
        });
        let hit = |(position, _): &(usize, u32)| {
            let terms = found.iter().filter_map(|of_word| of_word[*position]);
            let matches = terms.map(|(_, term)| (known[term.word()].to_string(), term.place())).collect();
            let missing = missing(*position).into_iter().map(|word| wanted[word].clone()).collect();
            Hit {
                summary: summaries[*position].clone(),
                matches,
                missing,
                is_asked_about: asked_about.contains(position),
            }
        };
        Ok((hits.len(), hits.iter().skip(skip).take(most).map(hit).collect()))
    }
}

impl Vocabulary {
    pub fn terms(&mut self, texts: &[(Place, Vec<&String>)]) -> Box<[Term]> {
        let mut terms = Vec::new();
        for (place, texts) in texts {
            terms.extend(
                texts
                    .iter()
                    .flat_map(|text| words(text).chain(joined(text)))
                    .map(|word| Term::new(self.position(word), *place)),
            );
        }
        terms.sort_unstable();
        terms.dedup_by_key(|term| term.word());
        terms.into()
    }

    fn position(&mut self, word: String) -> u32 {
        self.positions.get(word.as_str()).copied().unwrap_or_else(|| {
            let (word, position) = (Arc::<str>::from(word), self.words.len() as u32);
            self.words.push(word.clone());
            self.positions.insert(word, position);
            position
        })
    }
}

/// The indexes of the tables that a question names, and the question without their schemas. A table's bare name counts
/// if it cannot be an ordinary word, or if the question is whether to trust it.
fn names_in(question: &str, summaries: &[Arc<DatasetSummary>]) -> (Vec<usize>, String) {
    let (mut named, mut rest) = (Vec::new(), Vec::new());
    let is_of_trust = words(question).any(|word| TRUST_WORDS.contains(&&*word))
        && !words(question).any(|word| ["which", "what", "any"].contains(&&*word));
    for word in question.split_whitespace().take(MAX_READ) {
        let name = word.trim_matches(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let Some((qualifier, table)) = name.rsplit_once('.') else {
            if name.contains('_') || word.starts_with('`') || (is_of_trust && !is_stop_word(&names::fold(name))) {
                let ending = format!(".{}", names::fold(name));
                named.extend((0..summaries.len()).filter(|position| summaries[*position].key.ends_with(&ending)));
            }
            rest.push(word);
            continue;
        };
        let (before, name) = (named.len(), names::fold(name));
        let is_named = |summary: &DatasetSummary| {
            summary.key.strip_suffix(&name).is_some_and(|head| head.is_empty() || head.ends_with('.'))
        };
        named.extend((0..summaries.len()).filter(|position| is_named(&summaries[*position])));
        rest.push(if named.len() > before || qualifier.contains('.') { table } else { word });
    }
    (named, rest.join(" "))
}

/// For each summary, the term that best matches a word, with its score. Fuzzy matching is used only if no table has the
/// word as typed, so that `orders` never finds `borders`. A word that is not needed must match whole.
fn best_terms(
    word: &str,
    is_needed: bool,
    known: &[Arc<str>],
    tables: &[Arc<DatasetSummary>],
) -> Vec<Option<(u32, Term)>> {
    let by = |likeness: fn(&str, &str) -> u8| -> Vec<_> {
        let likeness: Vec<_> = known.iter().map(|known| likeness(word, known)).collect();
        let points = |term: &Term| match likeness[term.word()] {
            0 => None,
            likeness => Some((u32::from(likeness) * [10, 7, 5, 5, 5, 4, 3][term.place() as usize], *term)),
        };
        tables.iter().map(|row| row.terms.iter().filter_map(points).max_by_key(|(points, _)| *points)).collect()
    };
    if !is_needed {
        return by(|wanted, known| u8::from(wanted == known));
    }
    let mut tries = [as_typed as fn(&str, &str) -> u8, as_misspelt].into_iter().map(by);
    tries.find(|found| found.iter().any(Option::is_some)).unwrap_or_else(|| vec![None; tables.len()])
}

fn as_typed(wanted: &str, known: &str) -> u8 {
    match () {
        () if wanted == known || is_plural_of(wanted, known) || is_plural_of(known, wanted) => 4,
        () if wanted.len() > 1 && known.starts_with(wanted) => 3,
        // Chinese and Japanese have no spaces between their words.
        () => 2 * u8::from(!wanted.is_ascii() && known.contains(wanted)),
    }
}

fn as_misspelt(wanted: &str, known: &str) -> u8 {
    let typos = match wanted.chars().count() {
        _ if wanted.bytes().all(|byte| byte.is_ascii_digit()) => return 0,
        0..4 => return 0,
        4..8 => 1,
        _ => 2,
    };
    let letters = |word: &str| word.chars().fold(0u64, |all, letter| all | 1 << (u32::from(letter) % 64));
    let is_near = |wanted: &str, known: &str| {
        (letters(wanted) ^ letters(known)).count_ones() as usize <= 2 * typos
            && strsim::osa_distance(wanted, known) <= typos
    };
    2 * u8::from(
        is_near(wanted, known)
            || known.strip_suffix('s').is_some_and(|stem| is_near(wanted, stem))
            || known.contains(wanted),
    )
}

/// Splits text into lower-case words. `orderID` and `order_id` give the same two.
fn words(text: &str) -> impl Iterator<Item = String> {
    let (mut spaced, mut is_after_lower) = (String::new(), false);
    for letter in text.chars() {
        spaced
            .extend((is_after_lower && letter.is_uppercase()).then_some(' ').into_iter().chain(letter.to_lowercase()));
        is_after_lower = letter.is_lowercase();
    }
    let all = spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    all.map(|word| word.chars().take(MAX_LETTERS).collect()).collect::<Vec<_>>().into_iter()
}

/// A name in mixed case as one word, since a search for it may be typed in lower case.
fn joined(text: &str) -> Option<String> {
    (text.chars().all(char::is_alphanumeric) && words(text).count() > 1).then(|| words(text).collect())
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split_whitespace().any(|stop| stop == word || (stop.len() > 3 && is_plural_of(word, stop)))
}

/// As `orders`, `taxes` and `companies` are, in English.
fn is_plural_of(plural: &str, word: &str) -> bool {
    let takes_es = || word.ends_with(['s', 'x', 'z', 'h', 'o']);
    match plural.strip_prefix(word) {
        _ if word.len() < 3 => false,
        Some("s") => !word.ends_with('s'),
        Some("es") => takes_es(),
        _ => word.strip_suffix('y').is_some_and(|stem| plural.strip_prefix(stem) == Some("ies")),
    }
}
