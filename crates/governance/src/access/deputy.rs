//! A deputy decides in the place of a table's owner or steward, for a period.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Dataset, Event, Moment};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Deputy {
    /// The owner or steward who is away.
    pub person: String,
    pub deputy: String,
    pub from: NaiveDate,
    /// The last day.
    pub until: NaiveDate,
    /// Whether the period has begun.
    pub is_acting: bool,
}

impl Dataset {
    /// Whoever does this person's work today: their deputy, or else they themselves.
    pub fn acting_for<'a>(&'a self, person: &'a String) -> &'a String {
        let acts = |one: &&Deputy| one.is_acting && one.person == *person && !self.departed.contains(&one.deputy);
        self.deputies.iter().find(acts).map_or(person, |one| &one.deputy)
    }

    /// Whether `email` is the named person and has not left, or is their deputy today.
    pub fn is_held_by(&self, named: &Option<String>, email: &str) -> bool {
        self.present(named).is_some_and(|named| named == email || self.acting_for(named) == email)
    }
}

/// The next start or end of a period.
pub(crate) fn next(dataset: &Dataset, moment: Moment) -> Option<Event> {
    dataset.deputies.iter().find_map(|one| match moment.today() {
        today if today > one.until => Some(Event::DeputyEnded { person: one.person.clone() }),
        today if today >= one.from && !one.is_acting => {
            Some(Event::DeputyStarted { person: one.person.clone(), deputy: one.deputy.clone() })
        }
        _ => None,
    })
}
