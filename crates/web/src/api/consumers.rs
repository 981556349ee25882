//! API routes for subscriptions and feedback.

use axum::Json;
use axum::extract::State;
use hallmark_service::{
    App, ConsumerView, Feedback, FeedbackAnswer, NewFeedback, Page, Paging, ReadsFilter, ReadsView, Subscription,
};

use super::ApiResult;
use super::input::{Body, Filter, Name, Params, Raw};
use crate::caller::Caller;

/// Subscribe to notices about a table
#[utoipa::path(put, path = "/api/v1/datasets/{fqn}/subscription", params(("fqn" = String, Path)), responses((status = 200, body = Subscription)))]
pub(super) async fn subscribe(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    _: Raw,
) -> ApiResult<Subscription> {
    Ok(Json(app.datasets.subscribe(&actor, &fqn, true).await?))
}

/// End a subscription
#[utoipa::path(delete, path = "/api/v1/datasets/{fqn}/subscription", params(("fqn" = String, Path)), responses((status = 200, body = Subscription)))]
pub(super) async fn unsubscribe(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
) -> ApiResult<Subscription> {
    Ok(Json(app.datasets.subscribe(&actor, &fqn, false).await?))
}

/// List a table's consumers: subscribers, accounts that have gated on it or queried it, and downstream owners
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/consumers", params(("fqn" = String, Path)), responses((status = 200, body = Page<ConsumerView>)))]
pub(super) async fn consumers(State(app): State<App>, _: Caller, Name(fqn): Name) -> ApiResult<Page<ConsumerView>> {
    Ok(Json(app.datasets.consumers(&fqn).await?))
}

/// List who read a table through the gate or a query, the latest day first
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/reads", params(("fqn" = String, Path), ReadsFilter, Paging), responses((status = 200, body = Page<ReadsView>)))]
pub(super) async fn reads(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Params(filter): Params<ReadsFilter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Page<ReadsView>> {
    Ok(Json(app.insights.reads(&actor, &fqn, &filter, &paging).await?))
}

/// Report a problem, ask for stronger guarantees or propose a rule
#[utoipa::path(post, path = "/api/v1/datasets/{fqn}/feedback", params(("fqn" = String, Path)), request_body = NewFeedback, responses((status = 200, body = Feedback)))]
pub(super) async fn give_feedback(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Body(body): Body<NewFeedback>,
) -> ApiResult<Feedback> {
    Ok(Json(app.datasets.give_feedback(&actor, &fqn, body).await?))
}

/// List feedback, newest first
#[utoipa::path(get, path = "/api/v1/feedback", params(Filter, Paging), responses((status = 200, body = Page<Feedback>)))]
pub(super) async fn feedback(
    State(app): State<App>,
    _: Caller,
    Params(filter): Params<Filter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Page<Feedback>> {
    Ok(Json(app.datasets.feedback(filter.table_fqn.as_deref(), filter.open, &paging).await?))
}

/// Answer feedback, which closes it
#[utoipa::path(post, path = "/api/v1/feedback/{id}/answer", params(("id" = String, Path)), request_body = FeedbackAnswer, responses((status = 200, body = Feedback)))]
pub(super) async fn answer_feedback(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(id): Name,
    Body(body): Body<FeedbackAnswer>,
) -> ApiResult<Feedback> {
    Ok(Json(app.datasets.answer_feedback(&actor, &id, body).await?))
}
