//! `/verify`: checks a bundle (a certificate with its proof) or an audit pack, as `hallmark verify` does.

use askama::Template;
use axum::http::StatusCode;
use hallmark_proof::Verifier;
use hallmark_service::{Verification, read_bundle, read_pack};

use crate::portal::PageResult;
use crate::portal::parts::{icon, prose, sentence, terms};
use crate::portal::viewer::{Submitter, Viewer};

#[derive(Template)]
#[template(path = "pages/verify.html")]
struct Verify<'a> {
    viewer: &'a Viewer,
    key: String,
    verification: Option<Verification>,
    /// A field, and what is wrong with it.
    fault: Option<(&'static str, String)>,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    viewer.page(
        "Verify a bundle",
        &Verify { viewer: &viewer, key: viewer.app.log.verifier_key(), verification: None, fault: None },
    )
}

pub(super) async fn check(Submitter(viewer): Submitter) -> PageResult {
    let key = viewer.input.text("key");
    let (app, unfit) = (&viewer.app, |cause: String| ("bundle", format!("this {cause}")));
    let verified = match (key.parse::<Verifier>(), viewer.input.pack()) {
        (Err(flaw), _) => Err(("key", format!("{flaw}: it is name+id+key"))),
        (Ok(key), Some(bytes)) => match read_pack(bytes, &app.config.limits) {
            Ok(pack) => Ok(app.certification.verify_pack(&pack, &key).await?),
            Err(cause) => Err(unfit(cause)),
        },
        (Ok(key), None) => match read_bundle(viewer.input.get("bundle")) {
            Ok(bundle) => Ok(app.certification.verify(&bundle, &key).await?),
            Err(cause) => Err(unfit(cause)),
        },
    };
    let (verification, fault) = verified.map_or_else(|fault| (None, Some(fault)), |result| (Some(result), None));
    let status = if fault.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    viewer.page_as(status, "Verify a bundle", &Verify { viewer: &viewer, key, verification, fault }, None)
}

impl Verify<'_> {
    fn fault(&self, field: &str) -> Option<&str> {
        self.fault.as_ref().filter(|(name, _)| *name == field).map(|(_, cause)| cause.as_str())
    }
}
