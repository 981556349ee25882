//! An HTTP client for the hosts that the settings name.

use std::error::Error;
use std::time::Duration;

use reqwest::{Client, Response, redirect};
use url::Url;

const USUAL_MIB: usize = 4;

/// The client follows no redirects, so a secret goes only to the intended host.
pub fn client(url: &Url, timeout: Duration) -> Result<Client, String> {
    client_trusting(url, timeout, None)
}

/// Like [`client`]. With a file of certificates in PEM, it trusts only those authorities.
pub fn client_trusting(url: &Url, timeout: Duration, ca_file: Option<&str>) -> Result<Client, String> {
    let client = Client::builder().redirect(redirect::Policy::none()).timeout(timeout).user_agent("hallmark");
    // Plain HTTP must work on a machine that has no root certificates.
    let client = match ca_file {
        _ if url.scheme() == "http" => client.tls_certs_only([]),
        Some(path) => {
            let pem = std::fs::read(path).map_err(|error| format!("`ca_file` cannot be read: {error}"))?;
            client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&pem).map_err(cause)?)
        }
        None => client,
    };
    if is_loopback(url) { client.no_proxy() } else { client }.build().map_err(cause)
}

pub async fn body(response: Response) -> Result<Vec<u8>, String> {
    body_within(response, USUAL_MIB).await
}

pub async fn body_within(mut response: Response, mib: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        body.extend(chunk);
        if body.len() > mib << 20 {
            return Err(format!("its answer is over {mib} MiB"));
        }
    }
    Ok(body)
}

/// The wait that a response asks for, in seconds, before another try.
pub fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get("retry-after")?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// The root cause of an error, without the URL, which may be a secret.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last().unwrap_or(&error).to_string()
}

/// Whether traffic to this URL is encrypted or stays on this machine.
pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(crate::is_loopback)
}
