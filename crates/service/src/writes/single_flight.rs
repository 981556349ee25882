//! A question that every request must put to the database, and that those who come together can put once.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub(crate) struct SingleFlight<T> {
    /// How often it has been put.
    asked: AtomicU64,
    /// The last answer, with the number of its asking.
    last: tokio::sync::Mutex<Option<(u64, T)>>,
    /// How long a caller waits for others before asking alone, so that one silent connection does not hold up all.
    patience: Duration,
}

impl<T: Copy> SingleFlight<T> {
    pub fn new(patience: Duration) -> Self {
        Self { asked: AtomicU64::new(0), last: None.into(), patience }
    }

    /// The answer to an asking that began after this call did. One that was already under way may miss a revocation.
    pub async fn answer<E>(&self, ask: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let before = self.asked.load(Ordering::SeqCst);
        let Ok(mut last) = tokio::time::timeout(self.patience, self.last.lock()).await else { return ask.await };
        if let Some((_, answer)) = last.filter(|(number, _)| *number > before) {
            return Ok(answer);
        }
        let number = self.asked.fetch_add(1, Ordering::SeqCst) + 1;
        Ok(last.insert((number, ask.await?)).1)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::{join, join_all, pending, ready};
    use tokio::task::yield_now;

    use super::*;

    /// Callers who all come while the first one's asking is under way, each with what its own asking would give.
    async fn answers(own: &[Result<u8, u8>]) -> Vec<Result<u8, u8>> {
        let question = SingleFlight::new(Duration::from_secs(3600));
        let slowly = async |answer| join(yield_now(), ready(answer)).await.1;
        join_all(own.iter().map(|answer| question.answer(slowly(*answer)))).await
    }

    #[tokio::test]
    async fn those_who_come_during_an_asking_share_the_next_and_not_that_one() {
        assert_eq!(answers(&[Ok(1), Ok(2), Ok(3), Ok(4)]).await, [Ok(1), Ok(2), Ok(2), Ok(2)]);
    }

    #[tokio::test]
    async fn after_a_failure_the_next_asks_again_and_takes_no_older_answer() {
        assert_eq!(answers(&[Ok(1), Err(2), Ok(3), Ok(4)]).await, [Ok(1), Err(2), Ok(3), Ok(3)]);
    }

    #[tokio::test]
    async fn an_asking_that_hangs_or_is_dropped_holds_up_nobody() {
        let question = SingleFlight::<u8>::new(Duration::from_millis(1));
        let mut silent = Box::pin(question.answer(pending::<Result<_, ()>>()));
        assert!(futures::poll!(&mut silent).is_pending());
        assert_eq!(question.answer::<()>(ready(Ok(2))).await, Ok(2));
        drop(silent);
        for own in [3, 4] {
            assert_eq!(question.answer::<()>(ready(Ok(own))).await, Ok(own));
        }
    }
}
