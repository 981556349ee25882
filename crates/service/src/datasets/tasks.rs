//! What waits for whom.

use hallmark_governance::{Actor, Duty, Task};

use crate::datasets::Datasets;
use crate::datasets::consumers::Feedback;
use crate::{Page, Result};

impl Datasets {
    /// The caller's tasks, those with the earliest date first.
    pub async fn tasks(&self, actor: &Actor) -> Result<Page<Task>> {
        let cards = self.search.cards().await?;
        let mut tasks: Vec<_> = cards.iter().flat_map(|card| card.tasks_of(actor)).cloned().collect();
        for (id, own) in self.store.read().await?.feedback::<Feedback>(None, Some(true), u64::MAX, u64::MAX).await? {
            let (key, table_fqn) = (own.table_fqn.key(), own.table_fqn.to_string());
            let unknown = hallmark_governance::Dataset::default();
            let dataset = cards
                .binary_search_by_key(&&key, |card| &card.key)
                .map_or(&unknown, |position| &cards[position].dataset);
            if dataset.responsible().map_or(actor.reviews(dataset), |person| *person == actor.email) {
                let (text, duty) = (Feedback { id, ..own }.summary(), Duty::Of(Some(actor.email.clone())));
                tasks.push(Task { table_fqn, kind: "feedback", text, due: None, duty });
            }
        }
        tasks.sort_by_key(|task| (task.due.is_none(), task.due));
        Ok(Page::whole(tasks))
    }
}
