//! A client for a catalog's JSON API, and helpers that read its answers.

use std::time::Duration;

use hallmark_net::http;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(60);
/// Some catalogs list all their tables in one answer.
const MAX_MIB: usize = 256;
const TRIES: u32 = 4;

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// Where a catalog is, and how to sign in to it.
#[derive(Clone)]
pub struct Login {
    pub url: Url,
    pub username: String,
    pub secret: String,
    pub site: String,
    pub token_url: Option<Url>,
    pub ca_file: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Fault {
    /// That of the catalog's answer, if it gave one.
    pub status: Option<u16>,
    /// Whether no other request would work either.
    pub ends_session: bool,
    pub message: String,
}

pub struct Api {
    client: Client,
    /// Without a slash at its end.
    pub(crate) base: String,
    headers: HeaderMap,
    /// What the sign-in learnt that later requests need.
    pub(crate) context: Value,
}

impl Api {
    pub(crate) fn new(login: &Login) -> Result<Self> {
        let client = http::client_trusting(&login.url, TIMEOUT, login.ca_file.as_deref())?;
        let headers = HeaderMap::from_iter([(reqwest::header::ACCEPT, HeaderValue::from_static("application/json"))]);
        Ok(Self { client, base: login.url.as_str().trim_end_matches('/').to_owned(), headers, context: Value::Null })
    }

    /// Sets a header on all later requests.
    pub(crate) fn set_header(&mut self, name: &'static str, value: &str) -> Result<()> {
        let mut value =
            HeaderValue::from_str(value).map_err(|_| "its secret has a line break or another control character")?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.request_at(method, &format!("{}{path}", self.base))
    }

    pub(crate) fn request_at(&self, method: Method, url: &str) -> RequestBuilder {
        self.client.request(method, url).headers(self.headers.clone())
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        send(self.request(Method::GET, path)).await
    }

    pub(crate) async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        send(self.request(method, path).json(body)).await
    }
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Value> {
    Ok(exchange(request).await?.1)
}

/// Waits and tries again if the catalog says that there are too many requests.
pub(crate) async fn exchange(request: RequestBuilder) -> Result<(HeaderMap, Value)> {
    let unreachable =
        |error| Fault { ends_session: true, ..format!("it cannot be reached: {}", http::cause(error)).into() };
    let mut tries = 1;
    let response = loop {
        let response = request.try_clone().ok_or("the request cannot be made")?.send().await.map_err(unreachable)?;
        let wait = http::retry_after(&response).unwrap_or(Duration::from_secs(tries.into()));
        if response.status() != 429 || tries == TRIES || wait > TIMEOUT {
            break response;
        }
        tokio::time::sleep(wait).await;
        tries += 1;
    };
    let (status, path, headers) = (response.status(), response.url().path().to_owned(), response.headers().clone());
    let body = http::body_within(response, MAX_MIB).await?;
    let parsed = if body.is_empty() { Some(Value::Null) } else { serde_json::from_slice::<Value>(&body).ok() };
    let message = match parsed {
        Some(answer) if status.is_success() => return Ok((headers, answer)),
        _ if status == 401 => "it refuses the credentials".to_owned(),
        None if status.as_u16() < 400 => {
            format!("{path} answered {status}, and no JSON; is `url` the address of its API?")
        }
        answer => {
            let places = ["/message", "/error_description", "/error/message", "/error/detail", "/errors/0/message"];
            let said = places.iter().find_map(|place| answer.as_ref()?.pointer(place));
            let said = said.map(|said| said.as_str().map_or(said.to_string(), str::to_owned));
            let said = said.map(|said| format!(": {}", said.chars().take(300).collect::<String>()));
            format!("{path} answered {status}{}", said.unwrap_or_default())
        }
    };
    Err(Fault { status: Some(status.as_u16()), ..message.into() })
}

impl<T: Into<String>> From<T> for Fault {
    fn from(message: T) -> Self {
        Self { status: None, ends_session: false, message: message.into() }
    }
}

/// A list that must be there: taking its absence for an empty list would drop every dashboard.
pub(crate) fn list(value: &Value) -> Result<Vec<Value>> {
    Ok(value.as_array().ok_or("its answer has no list where one is expected; check `kind` and `url`")?.clone())
}

pub(crate) fn each(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// A string, or nothing for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn filled(value: &Value) -> Option<String> {
    Some(text(value).trim().to_owned()).filter(|text| !text.is_empty())
}

/// An id that is a string or a number.
pub(crate) fn id(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Text as one part of a path or a query.
pub(crate) fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
