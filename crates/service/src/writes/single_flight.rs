//! Lets concurrent requests share one database query, without ever getting a stale result.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub(crate) struct SingleFlight<T> {
    /// How many queries have started.
    started: AtomicU64,
    /// The latest result, with its query's sequence number.
    last: tokio::sync::Mutex<Option<(u64, T)>>,
    /// How long a caller waits before querying alone, so that one hung connection does not block everyone.
    max_wait: Duration,
}

impl<T: Copy> SingleFlight<T> {
    pub fn new(max_wait: Duration) -> Self {
        Self { started: AtomicU64::new(0), last: None.into(), max_wait }
    }

    /// The result of a query that began after this call. A query already in flight could miss a revocation.
    pub async fn answer<E>(&self, query: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let before = self.started.load(Ordering::SeqCst);
        let Ok(mut last) = tokio::time::timeout(self.max_wait, self.last.lock()).await else { return query.await };
        if let Some((_, answer)) = last.filter(|(number, _)| *number > before) {
            return Ok(answer);
        }
        let number = self.started.fetch_add(1, Ordering::SeqCst) + 1;
        Ok(last.insert((number, query.await?)).1)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::{join, join_all, pending, ready};
    use tokio::task::yield_now;

    use super::*;

    /// Simulates callers that arrive during the first query. `results` has what each caller's query would return.
    async fn answers(results: &[Result<u8, u8>]) -> Vec<Result<u8, u8>> {
        let flight = SingleFlight::new(Duration::from_secs(3600));
        let slowly = async |answer| join(yield_now(), ready(answer)).await.1;
        join_all(results.iter().map(|answer| flight.answer(slowly(*answer)))).await
    }

    #[tokio::test]
    async fn callers_that_arrive_during_a_query_share_the_next_query() {
        assert_eq!(answers(&[Ok(1), Ok(2), Ok(3), Ok(4)]).await, [Ok(1), Ok(2), Ok(2), Ok(2)]);
    }

    #[tokio::test]
    async fn after_a_failure_the_next_caller_queries_again() {
        assert_eq!(answers(&[Ok(1), Err(2), Ok(3), Ok(4)]).await, [Ok(1), Err(2), Ok(3), Ok(3)]);
    }

    #[tokio::test]
    async fn a_query_that_hangs_or_is_dropped_blocks_nobody() {
        let flight = SingleFlight::<u8>::new(Duration::from_millis(1));
        let mut silent = Box::pin(flight.answer(pending::<Result<_, ()>>()));
        assert!(futures::poll!(&mut silent).is_pending());
        assert_eq!(flight.answer::<()>(ready(Ok(2))).await, Ok(2));
        drop(silent);
        for value in [3, 4] {
            assert_eq!(flight.answer::<()>(ready(Ok(value))).await, Ok(value));
        }
    }
}
