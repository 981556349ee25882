//! The limit on each account's requests per minute.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::Quota;
use governor::clock::Clock as _;
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::HashMapStateStore;

use crate::runtime::Runtime;
use crate::{Clock, Error, Result};

pub(super) type RateLimiter =
    governor::RateLimiter<String, HashMapStateStore<String>, ServerClock, NoOpMiddleware<Duration>>;

pub(super) struct ServerClock(Clock);

pub(super) fn limiter(per_minute: u64, clock: Clock) -> RateLimiter {
    let per_minute = NonZeroU32::new(per_minute.try_into().unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN);
    RateLimiter::hashmap_with_clock(Quota::per_minute(per_minute), ServerClock(clock))
}

impl Runtime {
    /// Counts a request against an account's limit. Anonymous requests share one limit.
    pub fn count_request(&self, email: Option<&str>) -> Result<()> {
        self.requests.check_key(&email.unwrap_or_default().to_owned()).map_err(|denied| Error::TooManyRequests {
            most: self.config.limits.requests_per_minute,
            seconds: denied.wait_time_from(self.requests.clock().now()).as_secs() + 1,
        })
    }
}

impl governor::clock::Clock for ServerClock {
    type Instant = Duration;

    fn now(&self) -> Duration {
        ((self.0)() - chrono::DateTime::UNIX_EPOCH).to_std().unwrap_or_default()
    }
}
