//! Asking for certifications, and deciding on them.

use hallmark_governance::{
    Actor, Approval, Badge, Certification, Command, Facts, Moment, Request, ReviewFrequency, Status, standing,
};
use hallmark_measure::names;
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{App, Error, Page, Paging, Result, input};

/// Only `table_fqn` is required. On a draft, a field that is left out keeps its value.
#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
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
    /// The last day on which it is certified.
    #[serde(default, deserialize_with = "input::present")]
    #[schema(format = Date)]
    pub expiry_date: Option<Option<String>>,
}

#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub cert_id: String,
    /// `approve` or `reject`.
    pub action: String,
    pub reviewer_notes: Option<String>,
    /// The revision that the reviewer saw. The decision is refused if it has moved.
    pub revision: Option<u64>,
    /// A date earlier than the review frequency gives.
    #[schema(format = Date)]
    pub next_review_date: Option<String>,
    #[schema(format = Date)]
    pub expiry_date: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Renewal {
    pub reviewer_notes: Option<String>,
    pub revision: Option<u64>,
    #[schema(format = Date)]
    pub next_review_date: Option<String>,
    #[schema(format = Date)]
    pub expiry_date: Option<String>,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deprecation {
    pub reason: String,
    /// The FQN of the table to use instead.
    pub replaced_by: Option<String>,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    pub reason: String,
    pub expected_resolution: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct CertificationView {
    #[serde(flatten)]
    pub certification: Certification,
    /// The table's badge; null once the table has a newer certification.
    pub badge: Option<Badge>,
    pub warnings: Vec<String>,
}

impl App {
    pub async fn request_certification(&self, actor: &Actor, body: NewCertification) -> Result<CertificationView> {
        let frequency =
            |text: &str| input::choice("review_frequency", text, &ReviewFrequency::ALL, ReviewFrequency::name);
        let mut request = Request {
            new_id: String::new(),
            status: body.status.as_deref().map_or(Ok(Status::Draft), status)?,
            review_frequency: body.review_frequency.as_deref().map(frequency).transpose()?,
            notes: body.notes.map(|notes| input::text("notes", notes.as_deref())).transpose()?,
            expiry_date: body.expiry_date.map(|date| input::date("expiry_date", date.as_deref())).transpose()?,
        };
        let fqn = self.resolve_or_admit("table_fqn", &body.table_fqn).await?;
        let mut ledger = self.ledger().await?;
        request.new_id = next_id(&mut ledger.transaction, ledger.moment).await?;
        let (facts, moment) = (ledger.command(&fqn, actor, Command::Request(request)).await?, ledger.moment);
        ledger.commit().await?;
        self.newest_view(&facts, moment)
    }

    /// The id that the next new certification will have, if it is made today.
    pub async fn next_certification_id(&self) -> Result<String> {
        next_id(&mut self.store.read().await?, self.moment()).await
    }

    pub async fn decide(&self, actor: &Actor, body: Decision) -> Result<CertificationView> {
        let Decision { cert_id, action, reviewer_notes, revision, next_review_date, expiry_date } = body;
        let is_approval =
            input::choice(
                "action",
                &action,
                &[true, false],
                |is_approval| if is_approval { "approve" } else { "reject" },
            )?;
        let approval = approval(
            input::required("cert_id", &cert_id)?.trim(),
            Renewal { reviewer_notes, revision, next_review_date, expiry_date },
        )?;
        let Approval { cert_id, reviewer_notes, .. } = approval.clone();
        let command = if is_approval {
            Command::Approve(approval)
        } else {
            Command::Reject { cert_id: cert_id.clone(), reviewer_notes, revision }
        };
        self.act_on(&cert_id, actor, command).await
    }

    pub async fn renew(&self, actor: &Actor, cert_id: &str, body: Renewal) -> Result<CertificationView> {
        self.act_on(cert_id, actor, Command::Renew(approval(cert_id, body)?)).await
    }

    pub async fn withdraw(&self, actor: &Actor, cert_id: &str) -> Result<CertificationView> {
        self.act_on(cert_id, actor, Command::Withdraw { cert_id: cert_id.to_owned() }).await
    }

    pub async fn deprecate(&self, actor: &Actor, cert_id: &str, body: Deprecation) -> Result<CertificationView> {
        let reason = input::required("reason", &body.reason)?;
        let replaced_by = match input::text("replaced_by", body.replaced_by.as_deref())? {
            Some(name) => Some(self.resolve_or_admit("replaced_by", &name).await?),
            None => None,
        };
        self.act_on(cert_id, actor, Command::Deprecate { cert_id: cert_id.to_owned(), reason, replaced_by }).await
    }

    pub async fn revoke(&self, actor: &Actor, cert_id: &str, body: Revocation) -> Result<CertificationView> {
        let reason = input::required("reason", &body.reason)?;
        let expected_resolution = input::text("expected_resolution", body.expected_resolution.as_deref())?;
        self.act_on(cert_id, actor, Command::Revoke { cert_id: cert_id.to_owned(), reason, expected_resolution }).await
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
        // The status is judged here and not in the query, since one may have expired since it was stored.
        while let Some(position) = before.filter(|_| views.len() as u64 <= paging.size()) {
            let stored = transaction.certifications(position, STRIDE).await?;
            before = stored.last().map(|(position, _)| *position);
            for (position, certification) in stored {
                if views.len() as u64 <= paging.size()
                    && wanted.is_none_or(|wanted| certification.clone().on(moment.today()).status == wanted)
                {
                    views.push((position, self.view(&mut transaction, certification, moment).await?));
                }
            }
        }
        Ok(paging.page(views))
    }

    async fn act_on(&self, cert_id: &str, actor: &Actor, command: Command) -> Result<CertificationView> {
        let mut ledger = self.ledger().await?;
        let fqn = find(&mut ledger.transaction, cert_id).await?.table_fqn;
        let (facts, moment) = (ledger.command(&fqn, actor, command).await?, ledger.moment);
        ledger.commit().await?;
        self.newest_view(&facts, moment)
    }

    async fn view(
        &self,
        transaction: &mut Transaction,
        certification: Certification,
        moment: Moment,
    ) -> Result<CertificationView> {
        let newest = self.newest_view(&self.facts_of(transaction, &certification.table_fqn).await?, moment)?;
        let is_newest = newest.certification.cert_id == certification.cert_id;
        Ok(if is_newest { newest } else { CertificationView { certification, badge: None, warnings: Vec::new() } })
    }

    pub(crate) fn newest_view(&self, facts: &Facts, moment: Moment) -> Result<CertificationView> {
        let standing = standing(facts, moment);
        let certification = standing.certification.ok_or_else(|| Error::internal("the table has no certification"))?;
        let is_open = matches!(certification.status, Status::Draft | Status::PendingReview);
        let mut warnings = Vec::new();
        if let Some(expiry) = certification.terms.expiry_date.filter(|expiry| *expiry < moment.today()) {
            let effect = if is_open {
                "the table will be deprecated as soon as it is approved"
            } else {
                "the table is not certified"
            };
            warnings.push(format!("the expiry date {expiry} has passed, so {effect}"));
        }
        if (is_open && !facts.is_measurable())
            || (certification.status == Status::Certified && !standing.badge.measured)
        {
            let source = &facts.dataset.fqn.source;
            let cause = match names::nearest(source, self.config.sources.iter().map(|source| source.name.as_str())) {
                _ if facts.is_measurable() => "its contract came after its approval".to_owned(),
                _ if facts.is_in_source => "the table has no contract".to_owned(),
                Some(meant) => format!("`{source}` is not one of the server's sources (did you mean `{meant}`?)"),
                None => format!("`{source}` is not one of the server's sources"),
            };
            warnings.push(format!("{cause}, so this is a sign-off with nothing measured"));
        }
        if is_open {
            warnings.extend(
                facts.unmet(moment.now).iter().map(|unmet| format!("it cannot be approved yet: {}", unmet.message)),
            );
        }
        Ok(CertificationView { certification, badge: Some(standing.badge), warnings })
    }
}

fn status(text: &str) -> Result<Status> {
    input::choice("status", text, &Status::ALL, Status::name)
}

fn approval(cert_id: &str, body: Renewal) -> Result<Approval> {
    Ok(Approval {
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

async fn next_id(transaction: &mut Transaction, moment: Moment) -> Result<String> {
    let prefix = moment.today().format("cert_%Y_%m_%d_").to_string();
    Ok(format!("{prefix}{:03}", transaction.count_certifications(&prefix).await? + 1))
}
