//! What people have to do about a table. Tasks are computed, not stored, so a task ends when its cause does.

use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::lifecycle::decide::{may_accept, may_review};
use crate::schedule::calendar::business_days_after;
use crate::{Actor, Certification, Facts, Moment, Part, Status};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Task {
    pub table_fqn: String,
    /// `checklist`, `review`, `recertification`, `proposal`, `incident` or `feedback`.
    pub kind: &'static str,
    pub text: String,
    pub due: Option<NaiveDate>,
    #[serde(skip)]
    pub duty: Assignee,
}

/// Who a task is assigned to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Assignee {
    Of(Option<String>),
    /// Whoever may take the next step of the pending request.
    Reviewer,
    StewardOrOwner,
    /// Whoever may accept a proposal by this author.
    Acceptor(String),
}

impl Task {
    pub fn is_for(&self, actor: &Actor, facts: &Facts) -> bool {
        match &self.duty {
            Assignee::Of(email) => facts.dataset.is_held_by(email, &actor.email),
            Assignee::Reviewer => may_review(facts, actor).is_ok(),
            Assignee::StewardOrOwner => actor.reviews(&facts.dataset),
            Assignee::Acceptor(author) => may_accept(facts, actor, author).is_ok(),
        }
    }
}

impl Facts {
    /// The facts must be brought up to date with [`Facts::on`] first.
    pub fn tasks(&self, moment: Moment) -> Vec<Task> {
        let (dataset, mut tasks) = (&self.dataset, Vec::new());
        let mut add =
            |kind, text, due, duty| tasks.push(Task { table_fqn: dataset.fqn.to_string(), kind, text, due, duty });
        let is_under_review =
            dataset.live().is_some_and(|cert| cert.status != Status::Certified || !cert.review.is_empty());
        if is_under_review
            || (dataset.certification.is_none() && dataset.contract.is_some() && !self.policy.parts.is_empty())
        {
            let unmet = self.unmet(self.next_step(), moment);
            for part in Part::ALL {
                let lacks: Vec<_> = unmet
                    .iter()
                    .filter(|unmet| unmet.part == part)
                    .map(|unmet| format!("{}; {}", unmet.message, unmet.remedy))
                    .collect();
                if !lacks.is_empty() {
                    let due = (part == Part::Lineage && dataset.gaps_since.is_some() && dataset.live().is_some())
                        .then(|| self.gaps_due(moment));
                    let text = format!("{}: {}", part.name(), lacks.join(". Also, "));
                    add("checklist", text, due, Assignee::Of(dataset.engineer().cloned()));
                }
            }
        }
        match dataset.live() {
            Some(cert) if cert.status == Status::PendingReview => {
                let verb = if self.policy.needs_three_people() && cert.recommendation.is_none() {
                    "recommend"
                } else {
                    "certify"
                };
                let text = format!("{verb} or reject {}", cert.cert_id);
                add("review", text, self.decision_due(cert, moment), Assignee::Reviewer);
            }
            Some(cert) if let Some(first) = cert.review.iter().min_by_key(|cause| cause.grace_until) => {
                let due = cert.next_review_date.map_or(first.grace_until, |date| date.min(first.grace_until));
                let text =
                    format!("renew {} by {}, or it is downgraded: {}", cert.cert_id, first.grace_until, first.detail);
                add("recertification", text, Some(due), Assignee::StewardOrOwner);
            }
            _ => {}
        }
        let proposals = [
            ("rules", dataset.proposal.as_ref().map(|proposal| &proposal.author)),
            ("schedule", dataset.refresh_proposal.as_ref().map(|proposal| &proposal.author)),
        ];
        for (subject, author) in proposals.into_iter().filter_map(|(subject, author)| Some((subject, author?))) {
            let text = format!("accept or reject the change to its {subject} by {author}");
            add("proposal", text, None, Assignee::Acceptor(author.clone()));
        }
        if let Some(incident) = &dataset.incident {
            let failure = self.evidence.conclusive.as_ref().map_or("run the checks".to_owned(), |run| run.failure());
            let text = format!("{}: {failure}", incident.incident_id);
            add("incident", text, None, Assignee::Of(dataset.responsible().cloned()));
        }
        tasks
    }

    /// The day by which a pending request's next step is due.
    pub fn decision_due(&self, cert: &Certification, moment: Moment) -> Option<NaiveDate> {
        let recommended = cert.recommendation.as_ref().filter(|_| self.policy.needs_three_people());
        let (from, days): (DateTime<Utc>, _) = match recommended {
            Some(recommendation) => (cert.pending_since?.max(recommendation.at), self.policy.owner_days),
            None => (cert.pending_since?, self.policy.steward_days),
        };
        (cert.status == Status::PendingReview).then(|| business_days_after(moment.day_of(from), days, &self.holidays))
    }
}
