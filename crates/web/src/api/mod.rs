//! The JSON API's router and OpenAPI document.

mod asking;

mod catalogs;
mod certifications;
mod consumers;
mod contracts;
mod datasets;
mod incidents;
pub(crate) mod input;
mod large_json;
mod lineage;
mod log;
mod notices;
mod onboarding;
mod organisation;
mod reports;
mod runs;
mod sources;
mod tokens;
mod using;

use axum::routing::{get, post};
use axum::{Json, Router};
use hallmark_service::App;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::badges;
use crate::problem::Problem;

type ApiResult<T> = Result<Json<T>, Problem>;

#[derive(OpenApi)]
#[openapi(info(title = "Hallmark", description = "Dataset certification."), components(schemas(Problem)), security(("token" = [])))]
struct Description;

/// The OpenAPI document.
pub fn description() -> utoipa::openapi::OpenApi {
    described().1
}

pub(crate) fn routes() -> Router<App> {
    let (router, _) = described();
    router
        .route("/api/v1/openapi.json", get(async || Json(description())))
        .route("/governance/certifications", post(certifications::request))
        .route("/governance/certifications/approve", post(certifications::decide))
}

fn described() -> (Router<App>, utoipa::openapi::OpenApi) {
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(certifications::list, certifications::request))
        .routes(routes!(certifications::decide))
        .routes(routes!(certifications::show))
        .routes(routes!(certifications::revoke))
        .routes(routes!(certifications::deprecate))
        .routes(routes!(certifications::renew))
        .routes(routes!(certifications::withdraw))
        .routes(routes!(certifications::open_review))
        .routes(routes!(certifications::correct_notes))
        .routes(routes!(certifications::exhibits, certifications::add_exhibit))
        .routes(routes!(datasets::list))
        .routes(routes!(datasets::show, datasets::change, datasets::remove))
        .routes(routes!(datasets::rename))
        .routes(routes!(datasets::twins))
        .routes(routes!(datasets::declare_backfill))
        .routes(routes!(contracts::contract, contracts::put_contract))
        .routes(routes!(contracts::try_contract))
        .routes(routes!(contracts::accept_contract))
        .routes(routes!(contracts::reject_contract))
        .routes(routes!(contracts::accept_refresh))
        .routes(routes!(contracts::reject_refresh))
        .routes(routes!(datasets::checklist))
        .routes(routes!(datasets::score))
        .routes(routes!(datasets::diff))
        .routes(routes!(datasets::certificate))
        .routes(routes!(runs::list, runs::start))
        .routes(routes!(runs::show))
        .routes(routes!(runs::replay))
        .routes(routes!(runs::report_run))
        .routes(routes!(runs::dismiss))
        .routes(routes!(using::gate))
        .routes(routes!(using::grant_exception))
        .routes(routes!(using::end_exception))
        .routes(routes!(using::query))
        .routes(routes!(asking::search))
        .routes(routes!(asking::assist))
        .routes(routes!(sources::sources))
        .routes(routes!(sources::write_back))
        .routes(routes!(sources::import_tags))
        .routes(routes!(sources::attest, sources::withdraw_attestation))
        .routes(routes!(onboarding::survey, onboarding::start_survey, onboarding::stop_survey))
        .routes(routes!(catalogs::catalogs))
        .routes(routes!(catalogs::sync_catalog))
        .routes(routes!(catalogs::import_catalog))
        .routes(routes!(catalogs::dashboards))
        .routes(routes!(catalogs::doctor))
        .routes(routes!(catalogs::send_test))
        .routes(routes!(onboarding::draft))
        .routes(routes!(onboarding::board))
        .routes(routes!(onboarding::ranked))
        .routes(routes!(onboarding::act))
        .routes(routes!(contracts::apply))
        .routes(routes!(lineage::take_sql))
        .routes(routes!(incidents::incidents))
        .routes(routes!(incidents::incident))
        .routes(routes!(incidents::acknowledge))
        .routes(routes!(incidents::record_fix))
        .routes(routes!(notices::inbox))
        .routes(routes!(notices::mark_read))
        .routes(routes!(notices::tasks))
        .routes(routes!(notices::outbox))
        .routes(routes!(notices::redeliver))
        .routes(routes!(consumers::subscribe, consumers::unsubscribe))
        .routes(routes!(consumers::consumers))
        .routes(routes!(consumers::reads))
        .routes(routes!(consumers::give_feedback))
        .routes(routes!(consumers::feedback))
        .routes(routes!(consumers::answer_feedback))
        .routes(routes!(organisation::policies))
        .routes(routes!(organisation::preview_policy))
        .routes(routes!(organisation::accounts))
        .routes(routes!(organisation::change_account))
        .routes(routes!(organisation::name_deputy))
        .routes(routes!(organisation::reassign))
        .routes(routes!(organisation::leave))
        .routes(routes!(organisation::import))
        .routes(routes!(lineage::take_event))
        .routes(routes!(lineage::take_events))
        .routes(routes!(lineage::take_dbt))
        .routes(routes!(lineage::origins, lineage::mark_origins))
        .routes(routes!(lineage::unmatched))
        .routes(routes!(lineage::links))
        .routes(routes!(lineage::lineage))
        .routes(routes!(lineage::impact))
        .routes(routes!(lineage::declare_migration))
        .routes(routes!(lineage::forget_job))
        .routes(routes!(log::changes))
        .routes(routes!(log::key))
        .routes(routes!(log::checkpoint))
        .routes(routes!(log::export_changes))
        .routes(routes!(log::inclusion))
        .routes(routes!(log::consistency))
        .routes(routes!(log::keys))
        .routes(routes!(log::rotate_key))
        .routes(routes!(log::mark_compromised))
        .routes(routes!(log::audit))
        .routes(routes!(reports::reports, reports::record_report))
        .routes(routes!(reports::report))
        .routes(routes!(reports::report_pack))
        .routes(routes!(reports::dataset_pack))
        .routes(routes!(tokens::tokens, tokens::create_token))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(badges::show))
        .split_for_parts();
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", scheme);
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let problem = ResponseBuilder::new()
        .description("A refusal or an error")
        .content("application/problem+json", content)
        .build();
    for path in description.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".to_owned(), problem.clone().into());
        }
    }
    (router, description)
}
