//! How the graph holds a claim. Most say only which columns a table has, and those are kept in a third of the room.

use std::borrow::Cow;
use std::sync::OnceLock;

use chrono::{DateTime, Utc};
use compact_str::CompactString;

use crate::{Authority, Claim, Column, Description, Name};

pub(super) enum Kept {
    Whole(Box<Claim>),
    /// With the whole claim, if one has had to be lent.
    Columns(Columns, OnceLock<Box<Claim>>),
}

pub(super) struct Columns {
    at: DateTime<Utc>,
    by: CompactString,
    name: Name,
    authority: Authority,
    /// Each name and each type, with NUL after it.
    text: Box<str>,
}

impl Kept {
    pub fn new(mut claim: Claim) -> Self {
        match Columns::of(&claim).filter(|own| own.claim() == claim) {
            Some(own) => Self::Columns(own, OnceLock::new()),
            None => {
                claim.shrink();
                Self::Whole(claim.into())
            }
        }
    }

    /// The claim, if it says more than a table's columns.
    pub fn whole(&self) -> Option<&Claim> {
        if let Self::Whole(claim) = self { Some(claim) } else { None }
    }

    pub fn read(&self) -> Cow<'_, Claim> {
        match self {
            Self::Whole(claim) => Cow::Borrowed(claim),
            Self::Columns(own, _) => Cow::Owned(own.claim()),
        }
    }

    /// The same, which from now on takes its full room.
    pub fn lend(&self) -> &Claim {
        match self {
            Self::Whole(claim) => claim,
            Self::Columns(own, lent) => lent.get_or_init(|| own.claim().into()),
        }
    }

    /// The schema in the description at a position.
    pub fn schema(&self, position: usize) -> Option<Cow<'_, [Column]>> {
        match self {
            Self::Whole(claim) => claim.datasets[position].schema.as_deref().map(Cow::Borrowed),
            Self::Columns(own, _) => Some(Cow::Owned(own.schema())),
        }
    }

    /// How far that schema is to be believed, and how new it is.
    pub fn weight(&self, position: usize) -> Option<(Authority, DateTime<Utc>)> {
        match self {
            Self::Whole(claim) => {
                let own = &claim.datasets[position];
                own.schema.as_ref().map(|_| (own.authority, claim.at))
            }
            Self::Columns(own, _) => Some((own.authority, own.at)),
        }
    }
}

impl Columns {
    /// It leaves out all else that the claim says.
    fn of(claim: &Claim) -> Option<Self> {
        let ([own], None) = (&claim.datasets[..], &claim.job) else { return None };
        let words = own.schema.iter().flatten().flat_map(|own| [Some(&own.name), own.data_type.as_ref()]);
        let text = words.map(|word| Some([word?.as_str(), "\0"])).collect::<Option<Vec<_>>>()?.concat().concat().into();
        Some(Self {
            at: claim.at,
            by: claim.by.as_str().into(),
            name: own.name.clone(),
            authority: own.authority,
            text,
        })
    }

    fn schema(&self) -> Vec<Column> {
        let mut words = self.text.split_terminator('\0');
        std::iter::from_fn(|| Some(Column::new(words.next()?, words.next()))).collect()
    }

    fn claim(&self) -> Claim {
        let (name, schema, authority) = (self.name.clone(), Some(self.schema()), self.authority);
        let datasets = vec![Description { name, schema, authority, ..Description::default() }];
        Claim { at: self.at, by: self.by.to_string(), datasets, ..Claim::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_claim_comes_back_as_it_was_and_only_one_of_bare_columns_is_made_smaller() {
        let of = |columns: &[(&str, Option<&str>)]| Description {
            name: Name::new("hallmark", "lake.sales.orders"),
            schema: Some(columns.iter().map(|(name, data_type)| Column::new(name, *data_type)).collect()),
            authority: Authority::Measured,
            ..Description::default()
        };
        let plain = of(&[("id", Some("integer")), ("", Some("")), ("売上", Some("decimal(9,2)"))]);
        for (description, is_smaller) in [
            (plain.clone(), true),
            (of(&[]), true),
            (of(&[("id", None)]), false),
            (of(&[("a\0b", Some("c\0d"))]), false),
            (Description { schema: None, ..plain.clone() }, false),
            (Description { owners: vec!["owner@example.com".to_owned()], ..plain }, false),
        ] {
            let claim = Claim { by: "system".to_owned(), datasets: vec![description], ..Claim::default() };
            let kept = Kept::new(claim.clone());
            assert_eq!((&*kept.read(), kept.lend(), kept.whole().is_none()), (&claim, &claim, is_smaller));
            assert_eq!(kept.schema(0).as_deref(), claim.datasets[0].schema.as_deref());
        }
    }
}
