//! Matching the names that people type to the names that exist.

use std::collections::HashMap;

/// The result of looking a name up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Match {
    One(usize),
    None,
    Several(Vec<usize>),
}

/// An index for many lookups among the same names, with the same results as [`find`].
#[derive(Debug, Clone, Default)]
pub struct Index(HashMap<String, Vec<(usize, String)>>);

impl Match {
    pub fn first(&self) -> Option<usize> {
        match self {
            Self::One(position) => Some(*position),
            Self::Several(positions) => positions.first().copied(),
            Self::None => None,
        }
    }
}

impl Index {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        names
            .enumerate()
            .for_each(|(position, name)| all.entry(fold(name)).or_default().push((position, name.to_owned())));
        Self(all)
    }

    pub fn find(&self, wanted: &str) -> Match {
        let alike = self.0.get(&fold(wanted)).map_or(&[][..], Vec::as_slice);
        match find(wanted, alike.iter().map(|(_, name)| name.as_str())) {
            Match::One(position) => Match::One(alike[position].0),
            Match::Several(all) => Match::Several(all.into_iter().map(|position| alike[position].0).collect()),
            Match::None => Match::None,
        }
    }
}

/// Finds `wanted` exactly, or else without regard to case and surrounding spaces.
pub fn find<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Match {
    let positions = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
        names.clone().enumerate().filter(|(_, name)| test(name)).map(|(position, _)| position).collect()
    };
    let mut found = positions(&|name| name == wanted);
    if found.is_empty() {
        let wanted = fold(wanted);
        found = positions(&|name| fold(name) == wanted);
    }
    match found[..] {
        [] => Match::None,
        [position] => Match::One(position),
        _ => Match::Several(found),
    }
}

/// The trimmed, lower-case form in which names are compared.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

/// A name in double quotes, as SQL and an FQN have it.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// All the names with their edit distance from `wanted`, nearest first.
pub fn by_edit_distance<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<(usize, &'a str)> {
    let wanted: String = fold(wanted).chars().take(200).collect();
    let mut ranked: Vec<_> = names.into_iter().map(|name| (strsim::osa_distance(&wanted, &fold(name)), name)).collect();
    ranked.sort_unstable();
    ranked
}

/// The name that `wanted` is probably a misspelling of.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (distance, name) = *by_edit_distance(wanted, names).first()?;
    (distance <= wanted.chars().count().div_ceil(3)).then_some(name)
}

/// A hint for a name that is not among `names`: the nearest one, or else the choices.
pub fn hint<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<_> = names.into_iter().collect();
    if let Some(name) = nearest(wanted, names.iter().copied()) {
        return format!("did you mean `{name}`?");
    }
    let listed: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    match names.len() {
        0 => "there are none to choose from".to_owned(),
        count if count > SHOWN => format!("the choices are {} and {} more", listed.join(", "), count - SHOWN),
        _ => format!("the choices are {}", listed.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_name_wins_and_a_loose_one_must_be_unambiguous() {
        let names = ["id", "ID", " Total "];
        assert_eq!(find("ID", names.into_iter()), Match::One(1));
        assert_eq!(find("total", names.into_iter()), Match::One(2));
        assert_eq!(find("Id", names.into_iter()), Match::Several(vec![0, 1]));
        assert_eq!(find("sum", names.into_iter()), Match::None);
        for wanted in ["ID", "total", "Id", "sum"] {
            assert_eq!(Index::new(names.into_iter()).find(wanted), find(wanted, names.into_iter()));
        }
    }

    #[test]
    fn a_hint_offers_a_near_name_or_else_the_choices() {
        assert_eq!(hint("totl", ["id", "total"]), "did you mean `total`?");
        assert_eq!(hint("weight", ["id", "total"]), "the choices are `id`, `total`");
    }
}
