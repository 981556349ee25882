//! Certification requests, and the decisions on them: approve, reject, renew, deprecate and revoke.

use hallmark_governance::ErrorCode;
use std::collections::BTreeMap;

use chrono::NaiveDate;
use hallmark_governance::{
    Actor, Approval, Badge, Certification, Command, Facts, Fqn, Moment, Request, ReviewFrequency, Stage, Status, Step,
    standing,
};
use hallmark_proof::sha256;
use hallmark_store::Transaction;
use hallmark_text::{names, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::certification::Certifications;
use crate::runs::checks::Reasoned;
use crate::writes::certificate::next_id;
use crate::writes::transaction::WriteTransaction;
use crate::{Error, Page, Paging, Result, input};

/// A text that is left out, or blank, stays as it is.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    pub known_limitations: Option<String>,
    /// How the table is produced.
    pub pipeline_notes: Option<String>,
    pub reason: String,
}

/// Only `table_fqn` is required. On a draft, a field that is left out keeps its value.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCertification {
    /// `source.schema.table`.
    pub table_fqn: String,
    /// `draft` (the default), `pending_review`, `certified` or `deprecated`.
    pub status: Option<String>,
    /// `monthly`, `quarterly`, `semiannual` or `yearly` (the default).
    pub review_frequency: Option<String>,
    #[serde(default, deserialize_with = "input::present")]
    pub notes: Option<Option<String>>,
    /// The last day on which the table is certified.
    #[serde(default, deserialize_with = "input::present")]
    #[schema(format = Date)]
    pub expiry_date: Option<Option<String>>,
    /// How the table is produced.
    #[serde(default, deserialize_with = "input::present")]
    pub pipeline_notes: Option<Option<String>>,
    #[serde(default, deserialize_with = "input::present")]
    pub known_limitations: Option<Option<String>>,
    /// The FQNs of the ad-hoc tables that are deprecated when this table is certified.
    pub replaces: Option<Vec<String>>,
    /// For `certified`: the digest of the evidence that the owner saw.
    pub evidence: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub cert_id: String,
    /// `approve` or `reject`.
    pub action: String,
    pub reviewer_notes: Option<String>,
    /// The answers to the policy's questions, keyed by question name.
    #[serde(default)]
    pub answers: BTreeMap<String, String>,
    /// The `revision` that the reviewer saw. The decision is refused if it has changed.
    pub revision: Option<u64>,
    /// The `evidence` that the reviewer saw. An approval is refused if it has changed.
    pub evidence: Option<String>,
    /// Overrides the next review date. It must not be later than the date that the review frequency gives.
    #[schema(format = Date)]
    pub next_review_date: Option<String>,
    #[schema(format = Date)]
    pub expiry_date: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Renewal {
    pub reviewer_notes: Option<String>,
    #[serde(default)]
    pub answers: BTreeMap<String, String>,
    pub revision: Option<u64>,
    pub evidence: Option<String>,
    #[schema(format = Date)]
    pub next_review_date: Option<String>,
    #[schema(format = Date)]
    pub expiry_date: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deprecation {
    pub reason: String,
    /// The FQN of the table to use instead.
    pub replaced_by: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    pub reason: String,
    pub expected_resolution: Option<String>,
    /// The FQN of the table to use instead.
    pub replaced_by: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct CertificationView {
    #[serde(flatten)]
    pub certification: Certification,
    /// The table's badge; null once the table has a newer certification.
    pub badge: Option<Badge>,
    pub stage: Option<Stage>,
    /// The day by which the next step is due, while the certification is pending.
    pub due: Option<NaiveDate>,
    /// A digest of the evidence for approval, to send with a decision; null once the certification has ended.
    pub evidence: Option<String>,
    /// The policy's questions for reviewers, until the certification ends.
    pub questions: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

impl Certifications {
    pub async fn request_certification(&self, actor: &Actor, body: NewCertification) -> Result<CertificationView> {
        let mut request = terms(&body)?;
        let fqn = self.sources.resolve_or_external("table_fqn", &body.table_fqn).await?;
        if let Some(names) = &body.replaces {
            let people = self.tables.current_facts(&fqn).await?.0.dataset.people_and(Some(&actor.email));
            request.replaces = Some(self.ad_hoc_tables(names, &people).await?);
        }
        if request.status == Status::Certified {
            self.must_be_signable(&fqn).await?;
        }
        let mut write = self.writes.begin().await?;
        unchanged(&mut write, &fqn, body.evidence.filter(|_| request.status == Status::Certified)).await?;
        request.new_id = next_id(&mut write.transaction, write.moment).await?;
        let (facts, moment) = (write.command(&fqn, actor, Command::Request(request)).await?, write.moment);
        write.commit().await?;
        self.newest_view(&facts, moment)
    }

    /// The id that the next new certification will have, if it is made today.
    pub async fn next_certification_id(&self) -> Result<String> {
        next_id(&mut self.store.read().await?, self.moment()).await
    }

    pub async fn decide(&self, actor: &Actor, body: Decision) -> Result<CertificationView> {
        let Decision { cert_id, action, reviewer_notes, answers, revision, evidence, next_review_date, expiry_date } =
            body;
        let is_approval =
            input::choice(
                "action",
                &action,
                &[true, false],
                |is_approval| if is_approval { "approve" } else { "reject" },
            )?;
        let approval = approval(
            input::required("cert_id", &cert_id)?.trim(),
            Renewal { reviewer_notes, answers, revision, evidence: None, next_review_date, expiry_date },
        )?;
        let cert_id = approval.cert_id.clone();
        self.act_on(
            &cert_id,
            actor,
            if is_approval { Command::Approve(approval) } else { Command::Reject(approval) },
            evidence.filter(|_| is_approval),
        )
        .await
    }

    /// Opens a recertification at a steward's request, for example because a source system was replaced.
    pub async fn open_review(&self, actor: &Actor, cert_id: &str, body: Reasoned) -> Result<CertificationView> {
        let reason = input::required("reason", &body.reason)?;
        self.act_on(cert_id, actor, Command::OpenReview { cert_id: cert_id.to_owned(), reason }, None).await
    }

    /// The certificate keeps the text that was signed. The next one has the new text.
    pub async fn correct_notes(&self, actor: &Actor, cert_id: &str, body: Correction) -> Result<CertificationView> {
        let command = Command::CorrectNotes {
            cert_id: cert_id.to_owned(),
            known_limitations: input::text("known_limitations", body.known_limitations.as_deref())?,
            pipeline_notes: input::text("pipeline_notes", body.pipeline_notes.as_deref())?,
            reason: input::required("reason", &body.reason)?,
        };
        self.act_on(cert_id, actor, command, None).await
    }

    pub async fn renew(&self, actor: &Actor, cert_id: &str, body: Renewal) -> Result<CertificationView> {
        let seen = body.evidence.clone();
        self.act_on(cert_id, actor, Command::Renew(approval(cert_id, body)?), seen).await
    }

    pub async fn withdraw(&self, actor: &Actor, cert_id: &str) -> Result<CertificationView> {
        self.act_on(cert_id, actor, Command::Withdraw { cert_id: cert_id.to_owned() }, None).await
    }

    pub async fn deprecate(&self, actor: &Actor, cert_id: &str, body: Deprecation) -> Result<CertificationView> {
        let reason = input::required("reason", &body.reason)?;
        let replaced_by = self.replacement(body.replaced_by).await?;
        self.act_on(cert_id, actor, Command::Deprecate { cert_id: cert_id.to_owned(), reason, replaced_by }, None).await
    }

    pub async fn revoke(&self, actor: &Actor, cert_id: &str, body: Revocation) -> Result<CertificationView> {
        let reason = input::required("reason", &body.reason)?;
        let expected_resolution = input::text("expected_resolution", body.expected_resolution.as_deref())?;
        let replaced_by = self.replacement(body.replaced_by).await?;
        self.act_on(
            cert_id,
            actor,
            Command::Revoke { cert_id: cert_id.to_owned(), reason, expected_resolution, replaced_by },
            None,
        )
        .await
    }

    pub async fn certification(&self, cert_id: &str) -> Result<CertificationView> {
        let mut transaction = self.store.read().await?;
        let certification = find(&mut transaction, cert_id).await?;
        self.view(&mut transaction, certification, self.moment()).await
    }

    /// Certifications, newest first. `wanted` is a status, or `all`.
    pub async fn certifications(&self, wanted: Option<&str>, paging: &Paging) -> Result<Page<CertificationView>> {
        const STRIDE: u64 = 500;
        let wanted = wanted.filter(|wanted| !matches!(&*names::fold(wanted), "" | "all")).map(status).transpose()?;
        let (mut transaction, moment) = (self.store.read().await?, self.moment());
        let (mut views, mut before) = (Vec::new(), Some(paging.before()?));
        // Filter by status here, not in SQL, since the stored status may have expired.
        while let Some(position) = before.filter(|_| views.len() as u64 <= paging.size()) {
            let stored = transaction.certifications(position, STRIDE).await?;
            before = stored.last().map(|(position, _)| *position);
            for (position, certification) in stored {
                let could_be = |wanted| {
                    certification.status == wanted
                        || matches!(certification.status, Status::Certified | Status::PendingReview)
                };
                if views.len() as u64 <= paging.size() && wanted.is_none_or(could_be) {
                    let view = self.view(&mut transaction, certification, moment).await?;
                    views.extend(
                        wanted.is_none_or(|wanted| view.certification.status == wanted).then_some((position, view)),
                    );
                }
            }
        }
        Ok(paging.page(views))
    }

    pub(crate) async fn act_on(
        &self,
        cert_id: &str,
        actor: &Actor,
        command: Command,
        seen: Option<String>,
    ) -> Result<CertificationView> {
        let fqn = find(&mut self.store.read().await?, cert_id).await?.table_fqn;
        if let Command::Approve(_) | Command::Renew(_) = command {
            self.must_be_signable(&fqn).await?;
        }
        let mut write = self.writes.begin().await?;
        unchanged(&mut write, &fqn, seen).await?;
        let (facts, moment) = (write.command(&fqn, actor, command).await?, write.moment);
        write.commit().await?;
        self.newest_view(&facts, moment)
    }

    /// The preconditions for signing a certificate. An unmeasured table must still exist in its source; for a measured
    /// table, the runs show that.
    async fn must_be_signable(&self, fqn: &Fqn) -> Result<()> {
        self.log.must_be_audited().await?;
        if self.tables.current_facts(fqn).await?.0.is_measurable() {
            Ok(())
        } else {
            self.sources.look_up(fqn).await.map(drop)
        }
    }

    async fn replacement(&self, name: Option<String>) -> Result<Option<Fqn>> {
        let Some(name) = input::text("replaced_by", name.as_deref())? else { return Ok(None) };
        let fqn = self.sources.resolve("replaced_by", &name).await.map_err(|error| match error {
            Error::NotFound { message, .. } => Error::invalid("replaced_by", message),
            other => other,
        })?;
        if self.tables.current_facts(&fqn).await?.0.dataset.is_revoked {
            return Err(Error::invalid("replaced_by", format!("{fqn} is revoked, so nobody should be sent to it")));
        }
        Ok(Some(fqn))
    }

    async fn ad_hoc_tables(&self, names: &[String], people: &[String]) -> Result<Vec<Fqn>> {
        let mut tables = Vec::new();
        for name in names {
            let fqn = self.sources.resolve_or_external("replaces", name).await?;
            if !self.tables.current_facts(&fqn).await?.0.dataset.is_replaceable_by(people) {
                return Err(Error::invalid(
                    "replaces",
                    format!(
                        "{fqn} is certified, under review or another person's, so only its own steward or owner may deprecate it"
                    ),
                ));
            }
            tables.extend((!tables.contains(&fqn)).then_some(fqn));
        }
        Ok(tables)
    }

    async fn view(
        &self,
        transaction: &mut Transaction,
        certification: Certification,
        moment: Moment,
    ) -> Result<CertificationView> {
        let newest =
            self.newest_view(&self.tables.facts_of(transaction, &certification.table_fqn, moment).await?, moment)?;
        let is_newest = newest.certification.cert_id == certification.cert_id;
        Ok(if is_newest {
            newest
        } else {
            CertificationView {
                certification,
                badge: None,
                stage: None,
                due: None,
                evidence: None,
                questions: BTreeMap::new(),
                warnings: Vec::new(),
            }
        })
    }

    pub(crate) fn newest_view(&self, facts: &Facts, moment: Moment) -> Result<CertificationView> {
        let (facts, standing) = (&*facts.on(moment), standing(facts, moment));
        let certification = standing.certification.ok_or_else(|| Error::internal("the table has no certification"))?;
        let is_open = matches!(certification.status, Status::Draft | Status::PendingReview);
        let mut warnings = Vec::new();
        if let Some(expiry) = certification.terms.expiry_date.filter(|expiry| *expiry < moment.today()) {
            let effect =
                if is_open { "it can be approved only with a later one" } else { "the table is not certified" };
            warnings.push(format!("the expiry date {expiry} has passed, so {effect}"));
        }
        if let Some(run) =
            facts.evidence.latest.as_ref().filter(|run| !run.unjudged.is_empty() && facts.dataset.live().is_some())
        {
            warnings.push(format!(
                "there were no rows, or too little history, to judge by: {}",
                words::quoted(&run.unjudged)
            ));
        }
        if standing.badge.imported {
            warnings.push("it was imported, and nothing has been measured or reviewed for it here".to_owned());
        }
        if (is_open && !facts.is_measurable() && facts.policy.parts.is_empty())
            || (certification.status == Status::Certified
                && !standing.badge.measured
                && !(standing.badge.imported && facts.is_in_source))
        {
            let source = &facts.dataset.fqn.source;
            let cause = match names::nearest(source, self.settings().sources.iter().map(|source| source.name.as_str()))
            {
                _ if facts.is_measurable() => "its contract came after its approval".to_owned(),
                _ if facts.is_in_source => "the table has no contract".to_owned(),
                Some(meant) => format!("`{source}` is not one of the server's sources (did you mean `{meant}`?)"),
                None => format!("`{source}` is not one of the server's sources"),
            };
            warnings.push(format!("{cause}, so this is a sign-off with nothing measured"));
        }
        if is_open {
            warnings.extend(
                facts
                    .unmet(Step::Approve, moment)
                    .iter()
                    .map(|unmet| format!("it cannot be approved yet: {}", unmet.message)),
            );
        }
        let (due, questions) = (
            facts.decision_due(&certification, moment),
            facts.dataset.live().map(|_| facts.policy.questions.clone()).unwrap_or_default(),
        );
        Ok(CertificationView {
            certification,
            badge: Some(standing.badge),
            stage: Some(standing.stage),
            due,
            evidence: facts.dataset.live().map(|_| sha256(facts.as_reviewed())),
            questions,
            warnings,
        })
    }
}

/// A request without its id and the tables that it replaces.
pub(crate) fn terms(body: &NewCertification) -> Result<Request> {
    let frequency = |text: &str| input::choice("review_frequency", text, &ReviewFrequency::ALL, ReviewFrequency::name);
    let text = |field, given: &Option<Option<String>>| {
        given.as_ref().map(|text| input::text(field, text.as_deref())).transpose()
    };
    Ok(Request {
        new_id: String::new(),
        status: body.status.as_deref().map_or(Ok(Status::Draft), status)?,
        review_frequency: body.review_frequency.as_deref().map(frequency).transpose()?,
        notes: text("notes", &body.notes)?,
        expiry_date: body.expiry_date.as_ref().map(|date| input::date("expiry_date", date.as_deref())).transpose()?,
        pipeline_notes: text("pipeline_notes", &body.pipeline_notes)?,
        known_limitations: text("known_limitations", &body.known_limitations)?,
        replaces: None,
    })
}

/// Refuses a decision if the evidence has changed since the reviewer saw it.
pub(crate) async fn unchanged(write: &mut WriteTransaction<'_>, fqn: &Fqn, seen: Option<String>) -> Result<()> {
    match seen {
        Some(seen) if seen != sha256(write.settled(fqn).await?.as_reviewed()) => Err(Error::conflict(
            ErrorCode::StaleRevision,
            "the table or its evidence has changed; look at it again before you decide",
        )),
        _ => Ok(()),
    }
}

fn status(text: &str) -> Result<Status> {
    input::choice("status", text, &Status::ALL, Status::name)
}

pub(crate) fn approval(cert_id: &str, body: Renewal) -> Result<Approval> {
    let answer =
        |(name, text): (&String, &String)| Ok((input::name("answers", name)?, input::required("answers", text)?));
    Ok(Approval {
        answers: body.answers.iter().map(answer).collect::<Result<_>>()?,
        keeps_clock: false,
        cert_id: cert_id.to_owned(),
        reviewer_notes: input::text("reviewer_notes", body.reviewer_notes.as_deref())?,
        revision: body.revision,
        next_review_date: input::date("next_review_date", body.next_review_date.as_deref())?,
        expiry_date: input::date("expiry_date", body.expiry_date.as_deref())?,
    })
}

async fn find(transaction: &mut Transaction, cert_id: &str) -> Result<Certification> {
    let unknown =
        || Error::not_found(format!("there is no certification `{}`", cert_id.chars().take(80).collect::<String>()));
    transaction.certification(cert_id).await?.ok_or_else(unknown)
}
