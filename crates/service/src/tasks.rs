//! What waits for whom.

use hallmark_governance::{Actor, Duty, Task};

use crate::{App, Feedback, Page, Result};

impl App {
    /// The caller's tasks, those with the earliest date first.
    pub async fn tasks(&self, actor: &Actor) -> Result<Page<Task>> {
        let (mut transaction, moment) = (self.store.read().await?, self.moment());
        let mut tasks = Vec::new();
        for facts in self.all_present(&mut transaction, moment, |dataset| actor.builds(dataset)).await? {
            tasks.extend(facts.tasks(moment).into_iter().filter(|task| task.is_for(actor, &facts)));
        }
        for (id, own) in transaction.feedback::<Feedback>(None, Some(true), u64::MAX, u64::MAX).await? {
            let facts = self.facts_of(&mut transaction, &own.table_fqn, moment).await?;
            let duty =
                facts.dataset.responsible().map_or(Duty::StewardOrOwner, |person| Duty::Of(Some(person.clone())));
            let task = Task {
                table_fqn: own.table_fqn.to_string(),
                kind: "feedback",
                text: Feedback { id, ..own }.summary(),
                due: None,
                duty,
            };
            tasks.extend(task.is_for(actor, &facts).then_some(task));
        }
        tasks.sort_by_key(|task| (task.due.is_none(), task.due));
        Ok(Page::whole(tasks))
    }
}
