//! Requests to an engine that speaks JSON over HTTP, tried again while it is busy.

use std::time::Duration;

use reqwest::{Certificate, Client, Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;

use super::{CONNECTING, Fault};
use crate::Address;
use crate::address::Secret;

/// The wait doubles from 50 ms, so that these take 6 s in all.
const RETRIES: u32 = 7;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Http {
    client: Client,
    origin: String,
    pub user: String,
    secret: Option<Secret>,
}

impl Http {
    pub fn new(address: &Address, secret: Option<&Secret>) -> Result<Self, Fault> {
        let mut client = Client::builder()
            .connect_timeout(CONNECTING)
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("hallmark/", env!("CARGO_PKG_VERSION")));
        if let Some(pem) = address.authority()? {
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(lost)?);
        }
        if address.is_loopback() {
            client = client.no_proxy();
        }
        Ok(Self {
            client: client.build().map_err(lost)?,
            origin: address.origin(secret)?,
            user: address.user.clone().unwrap_or_else(|| "hallmark".to_owned()),
            secret: secret.cloned(),
        })
    }

    /// Of a link that the engine gave, only the path is followed, so that the secret goes to no other host.
    pub fn request(&self, method: Method, link: &str) -> RequestBuilder {
        let path = url::Url::parse(link).map_or(link.to_owned(), |url| url[url::Position::BeforePath..].to_owned());
        let request = self.client.request(method, format!("{}/{}", self.origin, path.trim_start_matches('/')));
        match &self.secret {
            Some(Secret::Password(password)) => request.basic_auth(&self.user, Some(password)),
            Some(Secret::Token(token)) => request.bearer_auth(token),
            None => request,
        }
    }
}

/// `is_begun` says that a statement is under way, so that a broken connection is worth another try.
pub(super) async fn send<T: DeserializeOwned>(request: RequestBuilder, is_begun: bool) -> Result<T, Fault> {
    match answer(request, is_begun).await? {
        (StatusCode::OK, body) => serde_json::from_slice(&body)
            .map_err(|_| Fault::Lost("what answers there does not speak this engine's protocol".to_owned())),
        (status, body) => Err(refusal(status, &body)),
    }
}

/// The same, but it gives any status that is not worth another try, with its body.
pub(super) async fn answer(request: RequestBuilder, is_begun: bool) -> Result<(StatusCode, Vec<u8>), Fault> {
    let mut tries = 0;
    loop {
        let own =
            request.try_clone().ok_or_else(|| Fault::Lost("the password or token cannot go in a header".to_owned()))?;
        let (fault, asked) = match whole(own).await {
            Ok((status, asked, body)) if matches!(status.as_u16(), 429 | 502..=504) => (refusal(status, &body), asked),
            Ok((status, _, body)) => return Ok((status, body)),
            Err(error) if is_begun => (lost(error), None),
            Err(error) => return Err(lost(error)),
        };
        if tries == RETRIES {
            return Err(fault);
        }
        tokio::time::sleep(asked.unwrap_or(Duration::from_millis(50 << tries)).min(LONGEST_WAIT)).await;
        tries += 1;
    }
}

/// The status, the wait that it asks for, and the body.
async fn whole(request: RequestBuilder) -> reqwest::Result<(StatusCode, Option<Duration>, Vec<u8>)> {
    let asked = |response: &Response| response.headers().get("retry-after")?.to_str().ok()?.parse().ok();
    let response = request.send().await?;
    Ok((response.status(), asked(&response).map(Duration::from_secs), response.bytes().await?.into()))
}

pub(super) fn refusal(status: StatusCode, body: &[u8]) -> Fault {
    let json = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
    let plain = std::str::from_utf8(body).ok().filter(|text| !text.trim_start().starts_with(['<', '{']));
    let said = json["message"].as_str().or(plain).filter(|said| !said.is_empty());
    let what = if matches!(status.as_u16(), 401 | 403) { "it refuses the credentials, with" } else { "it answers" };
    Fault::Lost(format!("{what} {status}{}", said.map(|said| format!(": {said}")).unwrap_or_default()))
}

fn lost(error: reqwest::Error) -> Fault {
    // A link to a query's next page is a secret too.
    Fault::lost(&error.without_url())
}
