//! The actions that a page offers a user on a table. [`decide`](crate::decide) does the real permission check.

use crate::{Actor, Dataset, Role, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Request,
    Review,
    Withdraw,
    Renew,
    OpenReview,
    CorrectNotes,
    Deprecate,
    Revoke,
    WriteContract,
    Run,
    Schedule,
    /// Setting the table's owner, steward, domain and policy.
    Configure,
    GrantException,
    DeclareBackfill,
    Rename,
    Remove,
}

impl Actor {
    /// `dataset` must be brought up to date with [`Facts::on`](crate::Facts::on) first.
    pub fn actions(&self, dataset: &Dataset, is_in_source: bool) -> Vec<Action> {
        let (builds, reviews, owns) = (self.builds(dataset), self.reviews(dataset), self.owns(dataset));
        let (status, live, is_admin) = (dataset.status(), dataset.live(), self.has(Role::Admin));
        let (is_pending, is_certified) = (status == Some(Status::PendingReview), status == Some(Status::Certified));
        let is_requester = live.is_some_and(|cert| cert.requested_by.as_ref() == Some(&self.email));
        let offers = [
            (Action::Request, builds && !is_pending && !is_certified),
            (Action::Review, reviews && is_pending),
            (Action::Withdraw, (reviews || is_requester) && is_pending),
            (Action::Renew, reviews && is_certified),
            (Action::OpenReview, reviews && is_certified),
            (Action::CorrectNotes, reviews && is_certified),
            (Action::Deprecate, reviews && status != Some(Status::Deprecated)),
            (Action::Revoke, owns && (is_certified || live.is_some_and(|cert| cert.downgraded))),
            (Action::WriteContract, builds),
            (Action::Run, builds && is_in_source && dataset.contract.is_some()),
            (Action::Schedule, builds || is_admin),
            (Action::Configure, owns || is_admin),
            (Action::GrantException, owns),
            (Action::DeclareBackfill, builds && dataset.contract.is_some()),
            (Action::Rename, (owns || is_admin) && dataset.is_watched() && dataset.renamed_to.is_none()),
            (Action::Remove, (builds || is_admin) && !is_in_source && !dataset.was_certified && !dataset.is_removed),
        ];
        offers.into_iter().filter(|(_, is_offered)| *is_offered).map(|(action, _)| action).collect()
    }
}
