//! A bucket's client, from its URL and the environment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hallmark_text::names;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3};
use object_store::azure::{AzureConfigKey as Azure, MicrosoftAzureBuilder};
use object_store::client::SpawnedReqwestConnector;
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Google};
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use tokio::runtime::Handle;
use url::Url;

const PARAMETERS: [&str; 8] =
    ["endpoint", "region", "account", "access_key_id", "password_env", "token_env", "anonymous", "metadata"];

struct Settings(BTreeMap<String, String>);

/// Without credentials a client would query the cloud's metadata service, so that needs `metadata=true`.
pub(super) fn connect(url: &Url, runtime: &Handle) -> Result<Arc<dyn ObjectStore>, String> {
    let settings = Settings(url.query_pairs().into_owned().collect());
    if let Some(key) = settings.0.keys().find(|key| !PARAMETERS.contains(&key.as_str())) {
        return Err(format!("a bucket has no parameter `{key}`: {}", names::hint(key, PARAMETERS)));
    }
    let (password, token, endpoint) =
        (settings.secret("password_env")?, settings.secret("token_env")?, settings.0.get("endpoint"));
    let (is_anonymous, asks_metadata) = (settings.flag("anonymous")?, settings.flag("metadata")?);
    let needs = |has: bool, what: &str| match has || is_anonymous || asks_metadata {
        true => Ok(()),
        false => Err(format!(
            "there are no credentials: set {what}, or add `anonymous=true` for a public bucket or `metadata=true` to ask \
             the cloud's metadata service"
        )),
    };
    let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
    let (connector, name) = (SpawnedReqwestConnector::new(runtime.clone()), url.host_str().unwrap_or_default());
    let is_plain = |endpoint: Option<String>| endpoint.is_some_and(|text| text.starts_with("http://"));
    let built: object_store::Result<Arc<dyn ObjectStore>> = match url.scheme() {
        "gs" => {
            let mut builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(name);
            if let Some(key) = password {
                builder = builder.with_service_account_key(key);
            }
            let keys = [Google::ServiceAccount, Google::ServiceAccountKey, Google::ApplicationCredentials];
            needs(keys.iter().any(|key| builder.get_config_value(key).is_some()), "GOOGLE_APPLICATION_CREDENTIALS")?;
            if let Some(endpoint) = endpoint {
                builder = builder.with_base_url(endpoint);
            }
            let builder = builder.with_config(Google::Client(ClientConfigKey::Timeout), "5m").with_retry(retry);
            builder
                .with_skip_signature(is_anonymous)
                .with_http_connector(connector)
                .build()
                .map(|store| Arc::new(store) as _)
        }
        "az" | "abfs" | "abfss" => {
            let mut builder = MicrosoftAzureBuilder::from_env();
            if password.is_some() || token.is_some() {
                // The client would prefer the environment's credentials, which may be another account's.
                let place = [Azure::AccountName, Azure::Endpoint]
                    .into_iter()
                    .filter_map(|key| Some((key, builder.get_config_value(&key)?)));
                builder =
                    place.fold(MicrosoftAzureBuilder::new(), |builder, (key, value)| builder.with_config(key, value));
            }
            builder = builder.with_url(&url[..url::Position::BeforePath]);
            let given = [
                (Azure::AccountName, settings.0.get("account")),
                (Azure::Endpoint, endpoint),
                (Azure::AccessKey, password.as_ref()),
                (Azure::SasKey, token.as_ref()),
            ];
            for (key, value) in given.into_iter().filter_map(|(key, value)| Some((key, value?))) {
                builder = builder.with_config(key, value);
            }
            let has = |key| builder.get_config_value(&key).is_some();
            let has_identity = has(Azure::ClientId)
                && has(Azure::AuthorityId)
                && (has(Azure::ClientSecret) || has(Azure::FederatedTokenFile));
            needs(
                has(Azure::AccessKey) || has(Azure::SasKey) || has(Azure::Token) || has_identity,
                "AZURE_STORAGE_ACCOUNT_KEY",
            )?;
            let allows_http = is_plain(builder.get_config_value(&Azure::Endpoint));
            let builder = builder
                .with_config(Azure::Client(ClientConfigKey::Timeout), "5m")
                .with_allow_http(allows_http)
                .with_retry(retry);
            builder
                .with_skip_signature(is_anonymous)
                .with_http_connector(connector)
                .build()
                .map(|store| Arc::new(store) as _)
        }
        _ => {
            // A source that has keys of its own takes nothing from the environment, which may be another account's.
            let builder = if password.is_some() { AmazonS3Builder::new() } else { AmazonS3Builder::from_env() };
            let mut builder = builder.with_bucket_name(name);
            let given = [
                (S3::Endpoint, endpoint),
                (S3::S3Endpoint, endpoint),
                (S3::Region, settings.0.get("region")),
                (S3::AccessKeyId, settings.0.get("access_key_id")),
                (S3::SecretAccessKey, password.as_ref()),
                (S3::Token, token.as_ref()),
            ];
            for (key, value) in given.into_iter().filter_map(|(key, value)| Some((key, value?))) {
                builder = builder.with_config(key, value);
            }
            let has = |key| builder.get_config_value(&key).is_some();
            let has_keys =
                has(S3::AccessKeyId) || has(S3::SecretAccessKey) || (has(S3::WebIdentityTokenFile) && has(S3::RoleArn));
            needs(has_keys, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")?;
            let allows_http =
                is_plain(builder.get_config_value(&S3::S3Endpoint).or(builder.get_config_value(&S3::Endpoint)));
            let builder = builder
                .with_config(S3::Client(ClientConfigKey::Timeout), "5m")
                .with_allow_http(allows_http)
                .with_retry(retry);
            builder
                .with_skip_signature(is_anonymous)
                .with_http_connector(connector)
                .build()
                .map(|store| Arc::new(store) as _)
        }
    };
    built.map_err(|error| cause(&error))
}

/// An error's message, without the request's URL or the whole response, which may hold a signature or a token.
pub(crate) fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let text = error.to_string();
    let within =
        |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.to_owned());
    match within("Code") {
        Some(code) => format!("{code}: {}", within("Message").unwrap_or_default().lines().next().unwrap_or_default()),
        None => {
            let deepest = std::iter::successors(Some(error), |error| error.source())
                .last()
                .map(ToString::to_string)
                .unwrap_or(text);
            deepest.split_whitespace().filter(|word| !word.contains("://")).take(40).collect::<Vec<_>>().join(" ")
        }
    }
}

impl Settings {
    fn secret(&self, key: &str) -> Result<Option<String>, String> {
        let read = |name: &String| {
            std::env::var(name).map_err(|_| format!("the environment variable {name}, which `{key}` names, is not set"))
        };
        self.0.get(key).map(read).transpose()
    }

    fn flag(&self, key: &str) -> Result<bool, String> {
        self.0.get(key).map_or(Ok(false), |value| value.parse().map_err(|_| format!("`{key}` is true or false")))
    }
}
