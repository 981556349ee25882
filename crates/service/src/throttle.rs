//! The limits on password attempts and on the rate of requests.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use chrono::{DateTime, TimeDelta, Utc};

use crate::{App, Error, Result, locked};

const WINDOW: TimeDelta = TimeDelta::minutes(10);
/// Bounds the memory, and the hashing, that guessing at many addresses can take: this many times the limit for one.
const ADDRESSES: usize = 200;

/// The recent password attempts that have not succeeded.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<VecDeque<(DateTime<Utc>, String)>>);

/// When each account's present minute began, and its requests since.
#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<String, (DateTime<Utc>, u64)>>);

impl Throttle {
    /// Counts an attempt before it is judged, so that attempts at the same time cannot outrun the limit.
    pub fn admit(&self, email: &str, now: DateTime<Utc>, most: u64) -> Result<()> {
        let (mut attempts, most) = (locked(&self.0), usize::try_from(most).unwrap_or(usize::MAX));
        attempts.retain(|(at, _)| now - *at < WINDOW);
        if attempts.len() >= most.saturating_mul(ADDRESSES)
            || attempts.iter().filter(|(_, other)| other == email).count() >= most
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

impl App {
    /// Counts a request of an account, or of someone who has none.
    pub fn count_request(&self, email: Option<&str>) -> Result<()> {
        let (now, most, minute) = (self.moment().now, self.config.limits.requests_per_minute, TimeDelta::minutes(1));
        let mut rates = locked(&self.rates.0);
        let (began, count) = rates.entry(email.unwrap_or_default().to_owned()).or_insert((now, 0));
        if !(*began..*began + minute).contains(&now) {
            (*began, *count) = (now, 0);
        }
        *count += 1;
        let seconds = (*began + minute - now).num_seconds() + 1;
        if *count > most { Err(Error::TooManyRequests { most, seconds }) } else { Ok(()) }
    }
}
