use std::collections::VecDeque;
use std::sync::Mutex;

use chrono::{DateTime, TimeDelta, Utc};

use crate::{Error, Result, locked};

const WINDOW: TimeDelta = TimeDelta::minutes(10);
const MOST_FOR_ONE: usize = 10;
/// Bounds the memory, and the hashing, that guessing at many addresses can take.
const MOST_FOR_ALL: usize = 2000;

/// The recent password attempts that have not succeeded.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<VecDeque<(DateTime<Utc>, String)>>);

impl Throttle {
    /// Counts an attempt before it is judged, so that attempts at the same time cannot outrun the limit.
    pub fn admit(&self, email: &str, now: DateTime<Utc>) -> Result<()> {
        let mut attempts = locked(&self.0);
        attempts.retain(|(at, _)| now - *at < WINDOW);
        if attempts.len() >= MOST_FOR_ALL || attempts.iter().filter(|(_, other)| other == email).count() >= MOST_FOR_ONE
        {
            return Err(Error::TooManyAttempts);
        }
        attempts.push_back((now, email.to_owned()));
        Ok(())
    }

    pub fn forgive(&self, email: &str) {
        locked(&self.0).retain(|(_, other)| other != email);
    }
}
