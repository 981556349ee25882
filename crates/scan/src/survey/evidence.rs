//! Counts the types and formats that the cells of one untyped column could have.

use chrono::NaiveTime;
use chrono_tz::Tz;
use hallmark_measure::{DecimalMark, Field, Kind, Value, spelling};

use super::dates::{ORDERS, clock, to_iso_date};
use crate::batch::Class;
use crate::formats::json;

/// How deep, and how wide, the structure of JSON is followed.
const MAX_DEPTH: usize = 12;
const MAX_MEMBERS: usize = 200;

/// Counts of cells. A cell is counted under every interpretation that fits it.
#[derive(Debug, Default, Clone)]
pub(super) struct Evidence {
    /// The number of cells that are neither NULL nor a word for NULL, such as `NA`.
    pub filled: u64,
    pub null_words: u64,
    /// The values that a string column could not hold.
    pub non_strings: u64,
    pub booleans: u64,
    pub times: u64,
    /// With a decimal point, and with a decimal comma.
    pub numbers: [Numbers; 2],
    /// How many cells are numbers only with a decimal point, and only with a decimal comma.
    pub proofs: [u64; 2],
    /// How many cells have a different value under each decimal mark: those like `1.234`, and those like `1,234`.
    pub ambiguous: [u64; 2],
    /// Whether some cell looks like an identifier and not a quantity, such as `007`.
    pub has_code: bool,
    pub iso: u64,
    /// For each [`Order`], how many cells that are not ISO 8601 parse as dates.
    pub dates: [u64; 3],
    /// For each order, whether the other two read some cell differently.
    pub disputes: [bool; 3],
    pub has_time_of_day: bool,
    pub objects: u64,
    pub members: Vec<(String, Evidence)>,
    pub arrays: u64,
    pub item: Option<Box<Evidence>>,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Numbers {
    pub cells: u64,
    /// The most digits before the point, and after it.
    pub digits: (u64, u64),
    pub has_non_finite: bool,
}

impl Evidence {
    pub fn add(&mut self, text: &str, class: Class, depth: usize) {
        if class == Class::Written && spelling::is_null(text) {
            self.null_words += 1;
            return;
        }
        let text = text.trim();
        self.filled += 1;
        self.non_strings +=
            u64::from(matches!(class, Class::Broken | Class::JsonNumber | Class::JsonBoolean | Class::JsonNested));
        let is_boolean = || ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text));
        match class {
            Class::JsonBoolean => self.booleans += 1,
            Class::JsonNumber => self.add_number(text, class),
            Class::JsonNested => self.add_nested(text, depth),
            Class::Written | Class::Native if is_boolean() => self.booleans += 1,
            Class::Written | Class::Native if text.len() <= 1000 => {
                self.add_number(text, class);
                self.add_datetime(text);
            }
            Class::JsonString => self.add_datetime(text),
            _ => {}
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.filled += other.filled;
        self.null_words += other.null_words;
        self.non_strings += other.non_strings;
        self.booleans += other.booleans;
        self.times += other.times;
        self.iso += other.iso;
        self.objects += other.objects;
        self.arrays += other.arrays;
        self.has_code |= other.has_code;
        self.has_time_of_day |= other.has_time_of_day;
        for mark in 0..2 {
            self.numbers[mark].merge(other.numbers[mark]);
            self.proofs[mark] += other.proofs[mark];
            self.ambiguous[mark] += other.ambiguous[mark];
        }
        for order in 0..3 {
            self.dates[order] += other.dates[order];
            self.disputes[order] |= other.disputes[order];
        }
        for (name, evidence) in other.members {
            self.member(&name).into_iter().for_each(|member| member.merge(evidence.clone()));
        }
        other.item.into_iter().for_each(|item| self.item.get_or_insert_default().merge(*item));
    }

    /// Whether the objects have too many distinct keys to be treated as a struct.
    pub fn is_open(&self) -> bool {
        self.members.len() >= MAX_MEMBERS
    }

    fn add_number(&mut self, text: &str, class: Class) {
        let unsigned = text.trim_start_matches(['-', '+']).as_bytes();
        self.has_code |=
            class == Class::Written && (text.starts_with('+') || matches!(unsigned, [b'0', b'0'..=b'9', ..]));
        if class != Class::Written || unsigned.iter().all(u8::is_ascii_digit) {
            return Numbers::of(text)
                .into_iter()
                .for_each(|one| self.numbers.iter_mut().for_each(|numbers| numbers.merge(one)));
        }
        let spellings = [DecimalMark::Point, DecimalMark::Comma].map(|mark| spelling::with_point(text, Some(mark)));
        let readings = [0, 1].map(|mark| Numbers::of(spellings[mark].as_ref()?));
        match readings {
            [Some(_), None] => self.proofs[0] += 1,
            [None, Some(_)] => self.proofs[1] += 1,
            [Some(_), Some(_)] if spellings[0] != spellings[1] => self.ambiguous[usize::from(text.contains(','))] += 1,
            // Digits grouped by spaces, with no decimal mark, are as likely a telephone number.
            [Some(_), Some(_)] => self.has_code |= text.contains(' '),
            [None, None] => {}
        }
        self.numbers.iter_mut().zip(readings).for_each(|(numbers, one)| numbers.merge(one.unwrap_or_default()));
    }

    fn add_datetime(&mut self, text: &str) {
        if text.len() < 4 || !text.ends_with(|c: char| c.is_ascii_digit() || "ZzCTMm".contains(c)) {
            return;
        }
        let instant = |text: &str| spelling::timestamp(text, None, Tz::UTC);
        if instant(text).is_some() {
            self.iso += 1;
            self.has_time_of_day |= text.len() > 10;
            return;
        }
        self.times += u64::from(spelling::time(clock(text).as_deref().unwrap_or(text), None).is_some());
        let readings = ORDERS.map(|order| instant(&to_iso_date(text, order)?));
        for (order, reading) in readings.iter().enumerate() {
            self.dates[order] += u64::from(reading.is_some());
            self.disputes[order] |= readings[(order + 1) % 3] != readings[(order + 2) % 3];
            self.has_time_of_day |= reading.is_some_and(|reading| reading.time() != NaiveTime::MIN);
        }
    }

    fn add_nested(&mut self, text: &str, depth: usize) {
        let add = |evidence: &mut Self, value: &serde_json::value::RawValue| {
            json::cell(value.get()).into_iter().for_each(|(text, class)| evidence.add(&text, class, depth + 1))
        };
        let cell = Some((text, Class::JsonNested)).filter(|_| depth < MAX_DEPTH);
        if text.starts_with('{') {
            self.objects += 1;
            for (name, value) in cell.and_then(json::members).into_iter().flat_map(|members| members.0) {
                self.member(&name).into_iter().for_each(|member| add(member, value));
            }
        } else {
            self.arrays += 1;
            cell.and_then(json::items)
                .into_iter()
                .flatten()
                .for_each(|item| add(self.item.get_or_insert_default(), item));
        }
    }

    fn member(&mut self, name: &str) -> Option<&mut Self> {
        let position = self.members.iter().position(|(known, _)| known == name).unwrap_or(self.members.len());
        if position == self.members.len() && !self.is_open() {
            self.members.push((name.to_owned(), Self::default()));
        }
        self.members.get_mut(position).map(|(_, evidence)| evidence)
    }
}

impl Numbers {
    /// The evidence of one cell, if it is a number in the standard format.
    pub fn of(text: &str) -> Option<Self> {
        let digits = |digits: u64, scale: i64| ((digits as i64 - scale).max(0) as u64, scale.max(0) as u64);
        let (digits, has_non_finite) = match spelling::plain_decimal(text) {
            Some((whole, scale)) => {
                (digits(whole.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1).into(), scale.into()), false)
            }
            None => match spelling::parse(text, &Field::new("", Kind::Number))? {
                // A number with an exponent is never inferred to be an integer, whatever its value.
                Value::Number(number) => (
                    (
                        digits(number.digits(), number.fractional_digit_count()).0,
                        number.fractional_digit_count().max(1) as u64,
                    ),
                    false,
                ),
                _ => ((0, 0), true),
            },
        };
        Some(Self { cells: 1, digits, has_non_finite })
    }

    fn merge(&mut self, other: Self) {
        self.cells += other.cells;
        self.digits = (self.digits.0.max(other.digits.0), self.digits.1.max(other.digits.1));
        self.has_non_finite |= other.has_non_finite;
    }
}
