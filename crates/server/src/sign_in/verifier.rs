//! Checks the identity provider's access tokens, which must be JWTs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation, get_current_timestamp};
use tieline_core::config::private_url;
use tieline_core::{Access, Caller, Finding, Gateway, Object, Token};

use super::keys::Keys;
use super::{Rejection, resource};

/// How far the provider's clock may be from ours.
const LEEWAY_SECS: u64 = 5;
/// For how long a token is not checked again. A key that is withdrawn lasts that much longer.
const REMEMBERED_SECS: u64 = 60;
const MOST_REMEMBERED: usize = 10_000;

pub(crate) struct Verifier {
    issuer: String,
    audiences: Vec<String>,
    algorithms: Vec<Algorithm>,
    keys: Arc<Keys>,
    /// By hash, with the second until which each holds.
    remembered: Mutex<HashMap<String, (Caller, u64)>>,
}

impl Verifier {
    pub(crate) fn new(gateway: &Gateway, before: Option<&Self>) -> Result<Option<Self>> {
        let Some(oauth) = gateway.access().oauth() else {
            return Ok(None);
        };
        let url = |key, text| {
            private_url(text)
                .with_context(|| format!("`auth.oauth.{key}` must be an https:// address"))
        };
        let issuer = oauth.issuer.trim();
        let keys = Keys::new(
            issuer,
            url("issuer", issuer)?,
            oauth
                .jwks_url
                .as_deref()
                .map(|it| url("jwks_url", it))
                .transpose()?,
        );
        let algorithms = oauth.algorithms.iter().map(|name| {
            let known = name.trim().to_uppercase().replace("EDDSA", "EdDSA").parse().ok();
            // With a shared secret, whoever can check a token can make one.
            let known = known.filter(|it| !matches!(it, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512));
            known.with_context(|| format!("`auth.oauth.algorithms` has `{name}`. Name a public-key signature, such as RS256 or ES256"))
        });
        Ok(Some(Self {
            issuer: issuer.to_owned(),
            audiences: match oauth.audience.as_slice() {
                [] => vec![resource(gateway, "/mcp"), resource(gateway, "/sse")],
                given => given.iter().map(|it| it.trim().to_owned()).collect(),
            },
            algorithms: algorithms.collect::<Result<_>>()?,
            // A reload while the provider is down must not lock everyone out.
            keys: before
                .map(|it| Arc::clone(&it.keys))
                .filter(|it| it.has_source_of(&keys))
                .unwrap_or(Arc::new(keys)),
            remembered: Mutex::default(),
        }))
    }

    pub(crate) async fn check(self) -> Finding {
        match self.keys.fetch().await {
            Ok(keys) => Finding::Note(format!(
                "signing keys of the identity provider: {}",
                keys.len()
            )),
            Err(cause) => Finding::Fault(format!("the identity provider gives no keys: {cause}")),
        }
    }

    pub(super) async fn verify(&self, access: &Access, token: &str) -> Result<Caller, Rejection> {
        let (hash, now) = (Token::hash(token), get_current_timestamp());
        if let Some((caller, _)) = self
            .remembered()
            .get(&hash)
            .filter(|(_, until)| now < *until)
        {
            return Ok(caller.clone());
        }
        let claims = Box::pin(self.claims(token)).await?;
        let subject = claims
            .get("sub")
            .and_then(|it| it.as_str())
            .filter(|it| !it.is_empty() && !it.contains(char::is_control));
        let subject = subject
            .ok_or(Rejection::Invalid("The token names no subject."))?
            .to_owned();
        if claims.contains_key("cnf") {
            return Err(Rejection::Invalid(
                "The token is bound to a key, and this server takes bearer tokens.",
            ));
        }
        let expiry = claims.get("exp").and_then(|it| it.as_f64()).unwrap_or(0.0) as u64;
        let has_scopes = access.has_scopes(&claims);
        let caller = access.signed_in(&subject, claims);
        if !has_scopes {
            return Err(Rejection::Forbidden(
                caller,
                "The token lacks a scope that this server needs.",
            ));
        }
        if caller.roles().is_empty() {
            return Err(Rejection::Forbidden(
                caller,
                "You are signed in, but have no role here. Ask the operator for one.",
            ));
        }
        let mut remembered = self.remembered();
        if remembered.len() == remembered.capacity() {
            remembered.retain(|_, (_, until)| now < *until);
        }
        if remembered.len() < MOST_REMEMBERED {
            remembered.insert(hash, (caller.clone(), expiry.min(now + REMEMBERED_SECS)));
        }
        Ok(caller)
    }

    async fn claims(&self, token: &str) -> Result<Object, Rejection> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| Rejection::Invalid("The token is not known, and is no signed JWT."))?;
        if !self.algorithms.contains(&header.alg) || header.crit.is_some() {
            return Err(Rejection::Invalid(
                "The token is signed in a way that is not accepted.",
            ));
        }
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["iss", "aud", "exp"]);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&self.audiences);
        (rules.leeway, rules.validate_nbf) = (LEEWAY_SECS, true);

        let keys = self
            .keys
            .having(header.kid.as_deref())
            .await
            .ok_or(Rejection::Undecided)?;
        for key in keys.iter().filter(|key| key.fits(&header)) {
            let error = match jsonwebtoken::decode(token, &key.key, &rules) {
                Ok(verified) => return Ok(verified.claims),
                Err(error) => error,
            };
            return Err(Rejection::Invalid(match error.kind() {
                ErrorKind::ExpiredSignature => return Err(Rejection::Expired),
                ErrorKind::ImmatureSignature => "The token is not valid yet.",
                ErrorKind::InvalidIssuer => "The token is from another issuer.",
                ErrorKind::InvalidAudience => "The token is for another audience.",
                ErrorKind::MissingRequiredClaim(_) => "The token lacks iss, aud or exp.",
                _ => continue,
            }));
        }
        Err(Rejection::Invalid(
            "The token is not signed by a key of the issuer.",
        ))
    }

    fn remembered(&self) -> MutexGuard<'_, HashMap<String, (Caller, u64)>> {
        self.remembered
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
