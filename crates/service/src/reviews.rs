//! What a reviewer sees of each request.

use hallmark_contract::Report;
use hallmark_governance::{Actor, Refusal, Status, Unmet, may_review};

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
}

impl App {
    /// The pending requests, oldest first.
    pub async fn reviews(&self, viewer: &Actor) -> Result<Vec<Review>> {
        let (mut transaction, moment, mut reviews) = (self.store.read().await?, self.moment(), Vec::new());
        let mut datasets = transaction.datasets().await?;
        datasets
            .retain(|dataset| dataset.certification.as_ref().is_some_and(|own| own.status == Status::PendingReview));
        datasets.sort_by_key(|dataset| dataset.certification.as_ref().map(|own| own.requested_at));
        for dataset in datasets {
            let facts = self.facts(&mut transaction, dataset).await?;
            let report = match &facts.evidence.latest {
                Some(run) => transaction.run(&run.id).await?.and_then(|run| run.report),
                None => None,
            };
            reviews.push(Review {
                request: self.newest_view(&facts, moment)?,
                is_measurable: facts.is_measurable(),
                report,
                unmet: facts.unmet(moment.now),
                approval: may_review(&facts, viewer),
                may_reject: viewer.stewards(&facts.dataset) || viewer.owns(&facts.dataset),
                may_run: viewer.builds(&facts.dataset) && facts.is_measurable(),
            });
        }
        Ok(reviews)
    }
}
