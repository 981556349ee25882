//! Routes of the portal's forms. The service method that a form calls checks the user's permission.

mod access;
mod auditing;
pub(super) mod bulk;
pub(super) mod certify;
mod consuming;
mod ending;
mod handover;
mod intake;
mod measuring;
mod organisation;
mod policy;
mod renaming;
mod settings;
mod survey;

use axum::Router;
use axum::response::Response;
use hallmark_governance::{Facts, Right, authorize};
use hallmark_service::{App, Detail, Error, Result};

use super::form::{Field, Form, button, form};
use super::frame::Notice;
use super::parts::{Markup, sentence, table_path};
use super::viewer::Viewer;
use crate::problem::Problem;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/portal/certify", form(certify::form, certify::send))
        .route("/datasets/{fqn}/withdraw", form(ending::withdrawal, ending::withdraw))
        .route("/datasets/{fqn}/revoke", form(ending::revocation, ending::revoke))
        .route("/datasets/{fqn}/deprecate", form(ending::deprecation, ending::deprecate))
        .route("/datasets/{fqn}/review", form(ending::review, ending::open_review))
        .route("/datasets/{fqn}/downgrade", form(ending::downgrading, ending::downgrade))
        .route("/datasets/{fqn}/rename", form(renaming::form, renaming::rename))
        .route("/datasets/{fqn}/remove", form(renaming::removal, renaming::remove))
        .route("/datasets/{fqn}/backfill", form(measuring::backfill, measuring::declare_backfill))
        .route("/tasks/deputy", form(handover::deputy, handover::name_deputy))
        .route("/tasks/handover", form(handover::own, handover::hand_over_own))
        .route("/datasets/{fqn}/notes", form(certify::correction, certify::correct_notes))
        .route("/datasets/{fqn}/settings", form(settings::settings, settings::configure))
        .route("/datasets/{fqn}/schedule", form(settings::schedule, settings::set_schedule))
        .route("/datasets/{fqn}/exception", form(settings::exception, settings::grant_exception))
        .route("/datasets/{fqn}/exception/end", button(settings::end_exception))
        .route("/datasets/{fqn}/run", button(measuring::run))
        .route("/datasets/{fqn}/replay", form(measuring::history, measuring::replay))
        .route("/datasets/{fqn}/exhibit", form(measuring::exhibit, measuring::add_exhibit))
        .route("/runs/{id}/dismiss", form(measuring::dismissal, measuring::dismiss))
        .route("/incidents/{id}/take", form(measuring::taking, measuring::take_incident))
        .route("/incidents/{id}/fix", form(measuring::fix, measuring::record_fix))
        .route("/datasets/{fqn}/subscription", button(consuming::subscribe))
        .route("/datasets/{fqn}/opinion", form(consuming::opinion, consuming::give_opinion))
        .route("/datasets/{fqn}/feedback", form(consuming::feedback, consuming::give_feedback))
        .route("/datasets/{fqn}/feedback/answer", form(consuming::answer, consuming::answer_feedback))
        .route("/inbox/read", button(consuming::mark_read))
        .route("/tokens/new", form(access::token, access::create_token))
        .route("/tokens/revoke", button(access::revoke_token))
        .route("/tokens/password", form(access::password, access::change_password))
        .route("/admin/people/new", form(access::account, access::admit))
        .route("/admin/people/{email}/access", form(access::restoration, access::restore))
        .route("/admin/people/{email}/roles", form(access::roles, access::set_roles))
        .route("/admin/people/{email}/handover", form(handover::of_account, handover::hand_over_account))
        .route("/admin/people/{email}/disabled", button(access::set_disabled))
        .route("/audit/record", form(auditing::report, auditing::record_report))
        .route("/audit/check", button(auditing::check))
        .route("/audit/extends", form(auditing::checkpoint, auditing::check_checkpoint))
        .route("/audit/keys/rotate", form(auditing::rotation, auditing::rotate))
        .route("/audit/keys/{id}/compromised", form(auditing::exposure, auditing::mark_compromised))
        .route("/admin/sources/edit", form(organisation::source, organisation::save_source))
        .route("/admin/sources/remove", form(organisation::removal, organisation::remove_source))
        .route("/admin/sources/origins", form(organisation::origins, organisation::mark_origins))
        .route("/admin/outbox/retry", button(organisation::redeliver))
        .route("/admin/health/test", button(organisation::send_test))
        .route("/admin/health/sync", button(organisation::sync_catalog))
        .route("/policies/edit", form(policy::form, policy::save))
        .route("/policies/cancel", button(policy::cancel))
        .route("/governance/certifications/import", form(intake::certifications, intake::import))
        .route("/governance/onboarding/surveys/{name}", form(survey::form, survey::start))
        .route("/governance/onboarding/surveys/{name}/stop", button(survey::stop))
        .route("/governance/onboarding/bulk", form(bulk::form, bulk::send))
        .route("/lineage/upload", form(intake::lineage, intake::upload))
        .route("/lineage/migration", form(intake::migration, intake::declare_migration))
        .route("/lineage/forget", form(intake::forgetting, intake::forget_job))
}

impl Viewer {
    /// The table that the page's path names.
    pub(super) async fn table(&self) -> Result<Detail> {
        self.app.datasets.detail(&self.actor, &self.name, false).await
    }

    /// The same, if the viewer has a right to it, so that nobody fills in a form only to be refused.
    async fn table_for(&self, right: fn(&Facts) -> Right<'_>, action: &str) -> Result<Detail> {
        let table = self.table().await?;
        authorize(&self.actor, right(&table.facts), action)?;
        Ok(table)
    }

    /// Like [`Self::table_for`], for what an admin may do too.
    async fn table_to_administer(&self, right: fn(&Facts) -> Right<'_>, action: &str) -> Result<Detail> {
        if self.is_admin() {
            self.table().await
        } else {
            self.table_for(right, &format!("{action}, as an admin may")).await
        }
    }

    /// Redirects to the page that opened the form, or else to the table's page.
    fn done(&self, notice: Notice) -> Result<Response> {
        Ok(notice.then(&self.back_or(&table_path(&self.name))))
    }
}

impl Form {
    fn on(table: &Detail, title: &str, intro: &str, button: &'static str, fields: Vec<Field>) -> Self {
        Self { subject: table.view.fqn.clone(), ..Self::new(title, intro, button, table_path(&table.view.fqn), fields) }
    }

    fn destructive(self) -> Self {
        Self { is_destructive: true, ..self }
    }
}

/// A hidden field with the id of the certification that the user saw, so that a newer one is not acted on by mistake.
fn seen_certification(table: &Detail) -> Field {
    Field::hidden("cert_id", table.facts.dataset.live().map(|live| live.cert_id.as_str()).unwrap_or_default())
}

/// Select options labelled with their own values, after an empty option labelled `none`.
fn or_none(none: &str, choices: impl IntoIterator<Item = String>) -> Vec<(String, String)> {
    [(String::new(), none.to_owned())].into_iter().chain(choices.into_iter().map(|name| (name.clone(), name))).collect()
}

/// Renders the error of a failed preview.
fn refusal(error: Error) -> Markup {
    Markup(format!(r#"<p class="notice red" role="alert"><span>{}</span></p>"#, sentence(Problem::from(error).detail)))
}
