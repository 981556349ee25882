//! What a reviewer sees of each request.

use hallmark_contract::Report;
use hallmark_governance::{Actor, Refusal, Status, Step, Unmet, may_review};

use crate::{App, CertificationView, Result};

pub struct Review {
    pub request: CertificationView,
    pub is_measurable: bool,
    /// The latest run's report.
    pub report: Option<Report>,
    pub unmet: Vec<Unmet>,
    /// Whether the viewer would act alone, or else why they may not approve.
    pub approval: Result<bool, Refusal>,
    pub may_reject: bool,
    pub may_run: bool,
    /// Whether the next approval is the steward's, with the owner's still to come.
    pub only_recommends: bool,
}

impl App {
    /// The pending requests, oldest first.
    pub async fn reviews(&self, viewer: &Actor) -> Result<Vec<Review>> {
        let (mut transaction, moment, mut reviews) = (self.store.read().await?, self.moment(), Vec::new());
        let mut pending = self.all_present(&mut transaction, moment, |dataset| dataset.live().is_some()).await?;
        pending.retain(|facts| facts.dataset.status() == Some(Status::PendingReview));
        pending.sort_by_key(|facts| facts.dataset.live().map(|own| own.pending_since));
        for facts in pending {
            let report = match &facts.evidence.latest {
                Some(run) => transaction.run(&run.id).await?.and_then(|run| run.report),
                None => None,
            };
            reviews.push(Review {
                request: self.newest_view(&facts, moment)?,
                is_measurable: facts.is_measurable(),
                report,
                unmet: facts.unmet(Step::Approve, moment),
                approval: may_review(&facts, viewer),
                may_reject: viewer.reviews(&facts.dataset),
                may_run: viewer.builds(&facts.dataset) && facts.is_measurable() && facts.is_in_source,
                only_recommends: facts.policy.takes_three()
                    && facts.dataset.live().is_some_and(|own| own.recommendation.is_none()),
            });
        }
        Ok(reviews)
    }
}
