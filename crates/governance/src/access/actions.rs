//! What a person could do with a table now, so that a page offers just that. [`decide`](crate::decide) has the last word.

use crate::{Actor, Dataset, Role, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Request,
    Review,
    Withdraw,
    Renew,
    OpenReview,
    Deprecate,
    Revoke,
    WriteContract,
    Run,
    Schedule,
    /// Naming its people, domain and policy.
    Configure,
    GrantException,
}

impl Actor {
    /// The dataset must be [that of the moment](crate::Facts::on).
    pub fn actions(&self, dataset: &Dataset, is_in_source: bool) -> Vec<Action> {
        let (builds, reviews, owns) = (self.builds(dataset), self.reviews(dataset), self.owns(dataset));
        let (status, live, is_admin) = (dataset.status(), dataset.live(), self.has(Role::Admin));
        let (is_pending, is_certified) = (status == Some(Status::PendingReview), status == Some(Status::Certified));
        let is_requester = live.is_some_and(|own| own.requested_by.as_ref() == Some(&self.email));
        let offers = [
            (Action::Request, builds && !is_pending && !is_certified),
            (Action::Review, reviews && is_pending),
            (Action::Withdraw, (reviews || is_requester) && is_pending),
            (Action::Renew, reviews && is_certified),
            (Action::OpenReview, reviews && is_certified),
            (Action::Deprecate, reviews && status != Some(Status::Deprecated)),
            (Action::Revoke, owns && (is_certified || live.is_some_and(|own| own.downgraded))),
            (Action::WriteContract, builds),
            (Action::Run, builds && is_in_source && dataset.contract.is_some()),
            (Action::Schedule, builds || is_admin),
            (Action::Configure, owns || is_admin),
            (Action::GrantException, owns),
        ];
        offers.into_iter().filter(|(_, is_offered)| *is_offered).map(|(action, _)| action).collect()
    }
}
