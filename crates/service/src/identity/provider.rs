//! The OpenID Connect authorization code flow, with PKCE. The discovery document and keys are fetched at each sign-in,
//! so a key rotation needs no restart.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::time::Duration;

use hallmark_net::http;
use hallmark_proof::sha256;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::config::Oidc;

const TIMEOUT: Duration = Duration::from_secs(15);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type Token = IdToken<Others, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

pub(crate) struct Provider<'a> {
    settings: &'a Oidc,
    client: Client,
}

/// The user's identity, as the provider asserts it.
pub(crate) struct Identity {
    pub subject: String,
    pub email: Option<String>,
    pub is_verified: Option<bool>,
    /// `None` if the provider sent no groups claim.
    pub groups: Option<Vec<String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Others {
    #[serde(flatten)]
    claims: Map<String, Value>,
}

impl AdditionalClaims for Others {}

struct Http;

impl<'a> Provider<'a> {
    pub async fn discover(settings: &'a Oidc, callback: String) -> Result<Self, String> {
        let issuer = IssuerUrl::new(settings.issuer.clone()).map_err(cause)?;
        let document = CoreProviderMetadata::discover_async(issuer, &Http).await.map_err(cause)?;
        let methods = document.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let (id, secret) = (ClientId::new(settings.client_id.clone()), settings.secret()?.map(ClientSecret::new));
        let client = CoreClient::from_provider_metadata(document, id, secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(callback).map_err(cause)?);
        Ok(Self { settings, client })
    }

    /// The authorization URL for the browser that holds `secret`.
    pub fn address(&self, secret: &str) -> String {
        let (state, nonce) = (CsrfToken::new(derived("state", secret)), Nonce::new(derived("nonce", secret)));
        let scopes = self.settings.scopes.iter().map(String::as_str).filter(|name| !["openid", "email"].contains(name));
        let request = self.client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce);
        let request = request.add_scopes(["email"].into_iter().chain(scopes).map(|name| Scope::new(name.to_owned())));
        request.set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier(secret))).url().0.into()
    }

    pub async fn identify(&self, secret: &str, code: &str) -> Result<Identity, String> {
        let exchange = self.client.exchange_code(AuthorizationCode::new(code.to_owned())).map_err(cause)?;
        let tokens = exchange.set_pkce_verifier(verifier(secret)).request_async(&Http).await.map_err(cause)?;
        // Parse the token again, to get its non-standard claims.
        let token: Token = tokens.id_token().ok_or("it gave no ID token")?.to_string().parse().map_err(cause)?;
        // Zitadel lists a project and its other clients as audiences too. `azp` then says whom the token is for.
        let verifier = self.client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = token.into_claims(&verifier, &Nonce::new(derived("nonce", secret))).map_err(cause)?;
        let is_ours =
            claims.authorized_party().map_or(claims.audiences().len() == 1, |party| **party == self.settings.client_id);
        if !is_ours {
            return Err("its ID token was issued to another client, or has another audience and no `azp`".to_owned());
        }
        let others = &claims.additional_claims().claims;
        if others.get("_claim_names").is_some_and(|names| names.get(self.settings.groups_claim()).is_some()) {
            return Err("you are in too many groups for it to list; an admin can have it send only those assigned to the application".to_owned());
        }
        let mut identity = Identity {
            subject: claims.subject().to_string(),
            email: claims.email().map(|email| email.to_string()),
            is_verified: claims.email_verified(),
            groups: self.groups(claims.additional_claims()),
        };
        // Many providers keep the ID token small, and give the other claims only at the UserInfo endpoint.
        if (identity.is_verified.is_none() || identity.email.is_none() || identity.groups.is_none())
            && let Ok(request) = self.client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()))
        {
            let more: UserInfoClaims<Others, CoreGenderClaim> = request.request_async(&Http).await.map_err(cause)?;
            let email = more.email().map(|email| email.to_string());
            if identity.email.is_none() || (identity.email == email && identity.is_verified.is_none()) {
                (identity.email, identity.is_verified) = (email, more.email_verified());
            }
            identity.groups = identity.groups.or(self.groups(more.additional_claims()));
        }
        Ok(identity)
    }

    fn groups(&self, Others { claims }: &Others) -> Option<Vec<String>> {
        let name = self.settings.groups_claim();
        let nested = || {
            let (first, rest) = name.split_once('.')?;
            rest.split('.').try_fold(claims.get(first)?, |value, key| value.get(key))
        };
        match claims.get(name).or_else(nested)? {
            Value::String(one) => Some(vec![one.clone()]),
            other => Some(other.as_array()?.iter().filter_map(|group| group.as_str().map(str::to_owned)).collect()),
        }
    }
}

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<HttpResponse>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async { send(request).await.map_err(io::Error::other) })
    }
}

/// Derives the state, nonce or verifier from one secret in the browser, so that any server can finish the sign-in.
pub(crate) fn derived(purpose: &str, secret: &str) -> String {
    sha256(format!("{purpose}\n{secret}"))
}

fn verifier(secret: &str) -> PkceCodeVerifier {
    PkceCodeVerifier::new(derived("verifier", secret))
}

async fn send(request: HttpRequest) -> Result<HttpResponse, String> {
    let url = Url::parse(&request.uri().to_string()).ok().filter(http::is_private);
    let client = http::client(&url.ok_or("it names an address that is not https://")?, TIMEOUT)?;
    let response = client.execute(request.try_into().map_err(http::cause)?).await.map_err(http::cause)?;
    let mut answer = HttpResponse::default();
    (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
    *answer.body_mut() = http::body(response).await?;
    Ok(answer)
}

fn cause(error: impl Error + 'static) -> String {
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
