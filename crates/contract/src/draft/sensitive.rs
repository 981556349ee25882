//! Proposes a classification for columns that hold personal or secret data, from their names and their values.

use std::sync::LazyLock;

use hallmark_measure::{Column, DataType, Field, Kind, Limits, Pattern, Predicate, Step, Value};
use hallmark_text::words;
use serde::{Deserialize, Serialize};

use super::naming::{singulars, words_of};
use super::profile::{Pass, Seen, TableProfile};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sensitive {
    /// `confidential` or `restricted`, unless a person wrote another.
    pub classification: String,
    /// A sentence that says why.
    pub evidence: String,
}

impl Sensitive {
    /// What the name of a text column suggests.
    pub fn by_name(table: &str, column: &str) -> Option<Self> {
        by_name(table, column, &DataType::Text).map(Category::named)
    }

    /// Whether people mark a column as sensitive with this tag.
    pub fn is_tag(tag: &str) -> bool {
        ["pii", "personal", "sensitive", "confidential", "secret"].iter().any(|known| known.eq_ignore_ascii_case(tag))
    }
}

struct Category {
    /// What the column holds, in the plural.
    noun: &'static str,
    is_restricted: bool,
    /// Words of a column's name, or runs of them written as one.
    names: &'static str,
    /// The form of its values, if few other values have that form.
    form: &'static str,
    /// The test of a value's check digits.
    is_valid: fn(&str) -> bool,
    /// Whether a column of whole numbers can hold it.
    fits_integers: bool,
}

const PLAIN: Category =
    Category { noun: "", is_restricted: false, names: "", form: "", is_valid: |_| true, fits_integers: false };
const CARDS: Category = Category {
    noun: "payment card details",
    is_restricted: true,
    names: "cardnumber cardno cardnum creditcard debitcard ccnumber ccnum pan cvv cvc",
    form: r"^[2-6][0-9]{3}([ -]?[0-9]){9,15}$",
    is_valid: passes_luhn,
    fits_integers: true,
};
const BIRTH_DATES: Category = Category {
    noun: "dates of birth",
    names: "birth birthdate birthday dateofbirth dob born",
    fits_integers: true,
    ..PLAIN
};
const CATEGORIES: [Category; 12] = [
    Category {
        noun: "passwords or keys",
        is_restricted: true,
        names: "password passwd pwd passphrase passcode secret token apikey accesskey privatekey salt credential credentials",
        form: concat!(
            r"^(\$(2[aby]|argon2[a-z]*|[156])\$|pbkdf2[_:]|eyJ[A-Za-z0-9_-]+\.eyJ|(AKIA|ASIA)[A-Z0-9]{16}$",
            r"|-----BEGIN [A-Z ]*PRIVATE KEY|(sk_live|sk_test|ghp|gho|github_pat)_|xox[abp]-)"
        ),
        ..PLAIN
    },
    CARDS,
    Category {
        noun: "bank account numbers",
        is_restricted: true,
        names: "iban bankaccount accountnumber routingnumber sortcode",
        form: r"^[A-Z]{2}[0-9]{2}( ?[A-Z0-9]){11,30}$",
        is_valid: is_iban,
        fits_integers: true,
    },
    Category {
        noun: "national identity numbers",
        is_restricted: true,
        names: "ssn socialsecurity nationalid nationalidnumber nationalinsurance nino passport taxid driverslicense drivinglicence aadhaar cpf bsn",
        form: r"^([0-8][0-9]{2}-[0-9]{2}-[0-9]{4}|[A-CEGHJ-PR-TW-Z]{2}( ?[0-9]{2}){3} ?[A-D])$",
        fits_integers: true,
        ..PLAIN
    },
    Category { noun: "email addresses", names: "email emails mail", form: r"^[^@ /:]+@[^@ ]+\.[A-Za-z]{2,}$", ..PLAIN },
    Category {
        noun: "phone numbers",
        names: "phone telephone tel mobile cellphone fax msisdn",
        form: r"^(\+[1-9]([ ().-]*[0-9]){7,14}|\(?[0-9]{3}\)?[ .-][0-9]{3}[ .-][0-9]{4})$",
        fits_integers: true,
        ..PLAIN
    },
    Category { noun: "IP addresses", names: "ip ipaddress", ..PLAIN },
    BIRTH_DATES,
    Category {
        noun: "postal addresses",
        names: "address addr street postcode postalcode zipcode zip",
        form: r"^[0-9]+[A-Za-z]? .+ (Street|St|Avenue|Ave|Road|Rd|Drive|Dr|Lane|Ln|Boulevard|Blvd|Way|Place|Court)([ ,.]|$)",
        fits_integers: true,
        ..PLAIN
    },
    Category {
        noun: "people's names",
        names: "firstname lastname fname lname surname forename middlename maidenname fullname givenname familyname username contactname \
            customername employeename patientname",
        ..PLAIN
    },
    Category { noun: "pictures of people", names: "photo portrait avatar", ..PLAIN },
    Category {
        noun: "JSON with personal details",
        form: concat!(
            r#"^[\[{].*(@[^" ]+\.[A-Za-z]{2,}"|"[A-Za-z_]*([Ee]mail|[Pp]hone|[Pp]assword|[Aa]ddress|ssn|iban|[Bb]irth[A-Za-z_]*"#,
            r#"|([Ff]irst|[Ll]ast|[Ff]ull)_?[Nn]ame)" ?:)"#
        ),
        ..PLAIN
    },
];
/// The last words of columns that are about a sensitive thing and do not hold it, such as `address_id`.
const ABOUT: &str = "id key count type kind status flag verified sent opened template domain app os version model brand at \
    length country";
/// What a table is called if its `name` and its `picture` are those of people.
const PEOPLE: &str = "customer user employee staff person people contact patient member student client subscriber";

static FORMS: LazyLock<Vec<Option<Pattern>>> = LazyLock::new(|| {
    CATEGORIES.iter().map(|category| (!category.form.is_empty()).then(|| pattern(category.form))).collect()
});
static ANY_FORM: LazyLock<Pattern> = LazyLock::new(|| {
    let forms: Vec<_> = CATEGORIES.iter().map(|category| category.form).filter(|form| !form.is_empty()).collect();
    pattern(&format!("^({})", forms.iter().map(|form| &form[1..]).collect::<Vec<_>>().join("|")))
});

/// Holds for a row in which the column has a text of this form. `None` if the column holds no text.
fn has_form(column: &Column, form: &Pattern) -> Option<Predicate> {
    let (field, matches) = (super::profile::field_of(column), |field| Predicate::Matches(field, form.clone()));
    // JSON with no fixed shape is searched as one text.
    let as_text = || matches(Field::new(&column.name, Kind::Text));
    match &column.data_type {
        DataType::Text | DataType::Untyped => Some(matches(field)),
        DataType::List(item) if **item == DataType::Text => {
            Some(Predicate::AnyItem(field.clone(), matches(field.step(Step::Item, Kind::Text)).into()))
        }
        DataType::List(item) if **item == DataType::Untyped => Some(as_text()),
        DataType::Struct(members) if members.is_empty() => Some(as_text()),
        DataType::Other(name) if name == "jsonb" => Some(as_text()),
        _ => None,
    }
}

/// Holds for a value that has the form of any category. One pattern screens a column for all of them.
pub(super) fn is_suspect(column: &Column) -> Option<Predicate> {
    has_form(column, &ANY_FORM)
}

/// Classifies a column by its name, or else asks whether a tenth of its values have one category's form.
pub(super) fn ask(pass: &mut Pass<TableProfile>, table: &mut TableProfile, position: usize, seen: &Seen) {
    let column = &table.columns[position].column;
    if let Some(category) = by_name(&table.name, &column.name, &column.data_type) {
        table.columns[position].sensitive = Some(category.named());
        return;
    }
    let (ends, filled) = ([&seen.least, &seen.greatest].map(Value::to_string), seen.filled);
    for (category, form) in
        CATEGORIES.iter().zip(&*FORMS).filter_map(|(category, form)| Some((category, form.as_ref()?)))
    {
        let formed: Vec<_> = ends.iter().filter(|value| form.is_match(value.as_bytes())).collect();
        // Other codes have these forms too, and fail the check digits.
        if !formed.iter().all(|value| (category.is_valid)(value)) {
            continue;
        }
        if category.noun == CARDS.noun
            && column.data_type == DataType::Integer
            && formed.len() == 2
            && ends[0] != ends[1]
        {
            let evidence = "Its least and greatest value are valid card numbers.".to_owned();
            table.columns[position].sensitive = Some(category.proposed(evidence));
            return;
        }
        if let Some(formed) = has_form(column, form).filter(|_| seen.suspects > 0 && seen.suspects * 10 >= filled) {
            pass.count(formed, move |table, rows| {
                let evidence = format!(
                    "{} of {} look like {}.",
                    words::grouped(rows),
                    words::counted(filled.max(rows), "value"),
                    category.noun
                );
                if rows > 0 && rows * 10 >= filled {
                    table.columns[position].sensitive.get_or_insert(category.proposed(evidence));
                }
            });
        }
    }
}

/// A column with nested parts is sensitive if any of them is.
fn by_name(table: &str, column: &str, data_type: &DataType) -> Option<&'static Category> {
    let is_among = |words: &str, word: &str| words.split_whitespace().any(|known| known == word);
    let mut words: Vec<_> =
        words_of(column).iter().map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned()).collect();
    if singulars(table).iter().any(|name| is_among(PEOPLE, name))
        && let [only] = &mut words[..]
    {
        *only = match only.as_str() {
            "name" | "login" => "fullname".to_owned(),
            "picture" | "image" => "photo".to_owned(),
            other => other.to_owned(),
        };
    }
    let is_about = words.last().is_some_and(|last| is_among(ABOUT, last));
    // Every run of words, or only those that include the last, so that `tax_id` counts and `address_id` does not.
    let ends = if is_about { words.len() } else { 1 }..=words.len();
    let runs: Vec<_> =
        ends.flat_map(|end| (0..end).map(move |start| start..end)).map(|run| words[run].concat()).collect();
    let fits = |category: &&Category| match data_type {
        DataType::Boolean | DataType::Time => false,
        DataType::Date | DataType::Timestamp => category.noun == BIRTH_DATES.noun,
        DataType::Integer | DataType::Decimal { .. } | DataType::Float => category.fits_integers,
        _ => true,
    };
    let is_named = |category: &&Category| {
        runs.iter().any(|run| {
            is_among(category.names, run)
                || category.names.split_whitespace().any(|name| name.len() > 7 && run.ends_with(name))
        })
    };
    CATEGORIES.iter().filter(fits).find(is_named).or_else(|| match data_type {
        DataType::Struct(members) => members.iter().find_map(|member| by_name(column, &member.name, &member.data_type)),
        DataType::List(item) | DataType::Map(_, item) => {
            by_name(table, column, item).filter(|_| matches!(**item, DataType::Struct(_)))
        }
        _ => None,
    })
}

impl Category {
    fn named(&self) -> Sensitive {
        self.proposed(format!("Its name suggests {}.", self.noun))
    }

    fn proposed(&self, evidence: String) -> Sensitive {
        Sensitive {
            classification: if self.is_restricted { "restricted" } else { "confidential" }.to_owned(),
            evidence,
        }
    }
}

fn pattern(source: &str) -> Pattern {
    Pattern::new(source, &Limits::default()).expect("the pattern is fixed")
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10)).enumerate();
    digits.map(|(position, digit)| if position % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit }).sum::<u32>() % 10
        == 0
}

/// ISO 13616: with its first four characters moved to the end, it leaves 1 when divided by 97.
fn is_iban(number: &str) -> bool {
    let values = number.chars().skip(4).chain(number.chars().take(4)).filter_map(|c| c.to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}
