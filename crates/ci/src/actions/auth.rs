//! Clients that sign their requests: with a token, or as an installation of a GitHub App.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::BoxFuture;
use octocrab::Octocrab;
use octocrab::auth::AppSigner;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tieline_core::ToolError;
use tieline_core::config::{ConfigError, Secret, Setup};
use tokio::sync::OnceCell;
use url::Url;

use crate::provider::Result;
use crate::settings::{Service, Settings};

/// Signs with ring, as TLS does. Of octocrab's own signers, one needs a second crypto provider, and
/// the other's RSA does not run in constant time.
#[derive(Clone)]
struct Signer(Arc<RsaKeyPair>);

impl AppSigner for Signer {
    fn sign<'a>(
        &'a self,
        message: &'a [u8],
    ) -> BoxFuture<'a, std::result::Result<Vec<u8>, Box<dyn Error + Send + Sync>>> {
        let mut signature = vec![0; self.0.public().modulus_len()];
        let signed = self.0.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            message,
            &mut signature,
        );
        Box::pin(async move {
            signed
                .map(|()| signature)
                .map_err(|_| "the key cannot sign".into())
        })
    }
}

enum Credential {
    None,
    Token(Secret),
    App {
        id: u64,
        signer: Signer,
        installation: Option<u64>,
    },
}

/// A client needs a runtime and loads the system's certificates, so each is made on first use.
pub(super) struct Clients {
    credential: Credential,
    base: Url,
    own: OnceCell<Arc<Octocrab>>,
    anonymous: OnceCell<Octocrab>,
    /// By owner. Each fetches and renews its own token, which a clone would not share.
    installations: Mutex<HashMap<String, Arc<Octocrab>>>,
}

impl Clients {
    pub(super) fn new(
        settings: &Settings,
        base: Url,
        setup: &Setup,
    ) -> std::result::Result<Self, ConfigError> {
        let credential = match (
            settings.token.as_ref().filter(|it| !it.expose().is_empty()),
            &settings.app,
        ) {
            (None, None) => Credential::None,
            (Some(token), None) if token.expose().bytes().all(|it| it.is_ascii_graphic()) => {
                Credential::Token(token.clone())
            }
            (Some(_), None) => {
                return Err(setup.error(
                    "token",
                    "holds spaces or other characters that no token has.",
                ));
            }
            (None, Some(app)) if settings.provider == Service::Github => {
                let key = match PrivateKeyDer::from_pem_slice(app.private_key.expose().as_bytes()) {
                    Ok(PrivateKeyDer::Pkcs1(key)) => {
                        RsaKeyPair::from_der(key.secret_pkcs1_der()).ok()
                    }
                    Ok(PrivateKeyDer::Pkcs8(key)) => {
                        RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok()
                    }
                    _ => None,
                };
                let key = key.ok_or_else(|| {
                    setup.error(
                        "app.private_key",
                        "must be an RSA key in PEM. Use ${file:PATH} for a file.",
                    )
                })?;
                Credential::App {
                    id: app.id,
                    signer: Signer(key.into()),
                    installation: app.installation_id,
                }
            }
            _ => {
                return Err(setup.error(
                    "app",
                    "is for GitHub, in place of `token`. Remove one of them.",
                ));
            }
        };
        Ok(Self {
            credential,
            base,
            own: OnceCell::new(),
            anonymous: OnceCell::new(),
            installations: Mutex::default(),
        })
    }

    /// Signs as the token's user, or as the App itself.
    pub(super) async fn own(&self) -> Result<&Arc<Octocrab>> {
        let build = || async {
            let builder = Octocrab::builder().base_uri(self.base.as_str())?;
            match &self.credential {
                Credential::None => builder.build(),
                Credential::Token(token) => {
                    builder.personal_token(token.expose().to_owned()).build()
                }
                Credential::App { id, signer, .. } => builder
                    .app_with_signer((*id).into(), signer.clone())
                    .build(),
            }
        };
        self.own
            .get_or_try_init(|| async { build().await.map(Arc::new) })
            .await
            .map_err(ToolError::internal)
    }

    /// For a signed address, which must not get the token, even on the service's own host.
    pub(super) async fn anonymous(&self) -> Result<&Octocrab> {
        let build = || async { Octocrab::builder().build() };
        self.anonymous
            .get_or_try_init(build)
            .await
            .map_err(ToolError::internal)
    }

    /// The client for an owner's repositories. `look_up` finds the App's installation there.
    pub(super) async fn for_owner(
        &self,
        owner: &str,
        look_up: impl Future<Output = Result<u64>>,
    ) -> Result<Arc<Octocrab>> {
        let Credential::App { installation, .. } = &self.credential else {
            return self.own().await.cloned();
        };
        let installations = || {
            self.installations
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if let Some(client) = installations().get(&owner.to_lowercase()) {
            return Ok(client.clone());
        }
        let id = match installation {
            Some(id) => *id,
            None => look_up.await?,
        };
        let client = self
            .own()
            .await?
            .installation(id.into())
            .map_err(ToolError::internal)?;
        Ok(installations()
            .entry(owner.to_lowercase())
            .or_insert(client.into())
            .clone())
    }

    /// A route that answers only if the credential is good, or `None` if there is no credential.
    pub(super) fn probe(&self, service: Service) -> Option<&'static str> {
        match (&self.credential, service) {
            (Credential::None, _) => None,
            (Credential::App { .. }, _) => Some("/app"),
            // An installation's or a workflow's token has no user, and a Gitea token may not read its own.
            (_, Service::Github) => Some("/emojis"),
            (_, Service::Gitea) => Some("/version"),
        }
    }
}
