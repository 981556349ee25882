//! Extracts a large JSON body, which may be gzipped.

use hallmark_governance::ErrorCode;
use std::io::Read;

use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use hallmark_measure::Limits;
use hallmark_service::App;
use hallmark_text::words;
use serde::de::DeserializeOwned;

use crate::problem::Problem;

/// JSON within the limits `lineage_mib` and `lineage_values`, also once it is unzipped.
pub(super) struct LargeJson<T>(pub T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<App> for LargeJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self, Problem> {
        let (mib, bad) =
            (app.config.limits.lineage_mib, |code, cause: String| Problem::new(StatusCode::BAD_REQUEST, code, cause));
        let too_large = move || {
            Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                ErrorCode::TooLarge,
                format!("the body is over {mib} MiB (the limit `lineage_mib`)"),
            )
        };
        let encoding = request.headers().get(header::CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
        if encoding.is_some_and(|name| ![&b"gzip"[..], b"x-gzip", b"identity"].contains(&&name[..])) {
            return Err(Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                ErrorCode::UnsupportedEncoding,
                "a body is plain, or gzipped",
            ));
        }
        let max_values = app.config.limits.lineage_values;
        let sent = axum::body::to_bytes(request.into_body(), Limits::bytes(mib)).await.map_err(|_| too_large())?;
        let read = move || {
            let mut unzipped = Vec::new();
            let is_zipped = sent.starts_with(&[0x1f, 0x8b]);
            if is_zipped {
                let mut reader =
                    flate2::read::MultiGzDecoder::new(&sent[..]).take((Limits::bytes(mib) as u64).saturating_add(1));
                reader.read_to_end(&mut unzipped).map_err(|error| {
                    bad(ErrorCode::MalformedRequest, format!("the body cannot be unzipped: {error}"))
                })?;
            }
            let json = Some(if is_zipped { &unzipped[..] } else { &sent[..] })
                .filter(|json| json.len() <= Limits::bytes(mib))
                .ok_or_else(too_large)?;
            // A value can take two bytes as JSON, and many times that once parsed.
            if json.iter().filter(|byte| b",[{".contains(byte)).count() as u64 > max_values {
                let message = format!(
                    "the body has over {} JSON values (the limit `lineage_values`)",
                    words::grouped(max_values)
                );
                return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorCode::TooLarge, message));
            }
            let parsed = serde_json::from_slice(json.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(json));
            parsed.map(Self).map_err(|error| {
                bad(ErrorCode::MalformedJson, format!("the body is not the JSON that this route takes: {error}"))
            })
        };
        tokio::task::spawn_blocking(read).await.map_err(hallmark_service::Error::from)?
    }
}
