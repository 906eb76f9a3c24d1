//! OCI registries, with the CNCF's layout for Wasm: one `application/wasm` layer, and a config that describes it.
//!
//! Haft makes these few requests itself, through [`web`], which bounds each answer and checks each
//! redirect. The `oci-client` crate (0.18, which `oci-wasm` wraps) can keep neither promise. It reads
//! manifests, tokens and error bodies whole with no size limit. It sends the password to whatever
//! sign-in address a registry names, even over plain HTTP, and follows redirects from HTTPS to HTTP.
//! `oci-spec` has only the types, of which Haft reads four fields.

use std::cell::RefCell;

use base64::{Engine, prelude::BASE64_STANDARD};
use docker_credential::DockerCredential;
use haft_types::{id, text::clip};
use serde_json::{Value, json};
use ureq::http::{Response, StatusCode};
use url::{Url, form_urlencoded::Serializer};

use crate::web;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, \
                        application/vnd.oci.image.index.v1+json, \
                        application/vnd.docker.distribution.manifest.v2+json";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";

/// The standard one, and those of older tools.
const LAYERS: [&str; 3] = [
    "application/wasm",
    "application/vnd.wasm.content.layer.v1+wasm",
    "application/vnd.module.wasm.content.layer.v1+wasm",
];

pub struct Reference {
    registry: String,
    repository: String,
    /// A tag, or a manifest's digest.
    version: String,
}

fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:")
        .is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|c| c.is_ascii_hexdigit()))
}

impl Reference {
    /// `REGISTRY/REPOSITORY`, and then `:TAG`, `@DIGEST` or nothing.
    pub fn parse(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(registry, rest)| {
            let (named, digest) =
                rest.split_once('@').map_or((rest, None), |(named, digest)| (named, Some(digest)));
            let (repository, tag) = named.split_once(':').unwrap_or((named, "latest"));
            let is_name = |name: &str| {
                name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                    && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-".contains(&c))
            };
            let is_valid = repository.split('/').all(is_name)
                && repository == repository.to_lowercase()
                && is_name(tag)
                && digest.is_none_or(is_digest);
            (is_valid && !registry.is_empty() && !registry.contains(['@', '?', '#'])).then(|| {
                Self {
                    registry: registry.into(),
                    repository: repository.into(),
                    version: digest.unwrap_or(tag).into(),
                }
            })
        });
        parsed.ok_or_else(|| {
            "an OCI reference is oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:…, with \
             NAME in lower case"
                .into()
        })
    }

    pub(crate) fn pull(&self, layer: Option<&str>) -> Result<Vec<u8>, String> {
        let session = Session::open(self, "pull")?;
        let layer = match layer {
            Some(layer) => layer.into(),
            None => {
                let mut manifest = session.manifest(&self.version)?;
                if let Some(all) = manifest["manifests"].as_array() {
                    let wasm = all
                        .iter()
                        .find(|entry| entry["platform"]["architecture"] == "wasm")
                        .or(all.first());
                    manifest = session.manifest(
                        wasm.and_then(|entry| entry["digest"].as_str())
                            .filter(|digest| is_digest(digest))
                            .ok_or("its index lists nothing")?,
                    )?;
                }
                let layers = manifest["layers"].as_array().into_iter().flatten();
                let mut wasm =
                    layers.filter(|layer| LAYERS.iter().any(|kind| layer["mediaType"] == *kind));
                wasm.find_map(|layer| layer["digest"].as_str().map(String::from)).ok_or(
                    "it has no application/wasm layer, so it is not a plugin. Is it a container \
                     image?",
                )?
            }
        };
        if !is_digest(&layer) {
            return Err("its layer's digest is not a SHA-256".into());
        }
        verified(
            session.ask("GET", &format!("blobs/{layer}"), &[], Vec::new())?.into_body(),
            &layer,
        )
    }

    /// `interfaces` are a component's imports and exports. Returns the manifest's digest.
    pub fn push(
        &self,
        wasm: Vec<u8>,
        interfaces: Option<[Vec<String>; 2]>,
        annotations: Value,
    ) -> Result<String, String> {
        if is_digest(&self.version) {
            return Err("a push goes to a tag, such as oci://REGISTRY/NAME:1.0".into());
        }
        let mut config = json!({
            "created": jiff::Timestamp::now().to_string(),
            "architecture": "wasm",
            "os": if interfaces.is_some() { "wasip2" } else { "wasip1" },
            "layerDigests": [id::digest([&wasm[..]])],
        });
        if let Some([imports, exports]) = interfaces {
            config["component"] = json!({ "exports": exports, "imports": imports });
        }
        let session = Session::open(self, "pull,push")?;
        let layer = session.upload(LAYERS[0], wasm)?;
        let config = session.upload(CONFIG, config.to_string().into())?;
        let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer], "annotations": annotations }).to_string();
        session.ask(
            "PUT",
            &format!("manifests/{}", self.version),
            &[("content-type", MANIFEST)],
            manifest.clone().into(),
        )?;
        Ok(id::digest([manifest.as_bytes()]))
    }
}

fn verified(bytes: Vec<u8>, digest: &str) -> Result<Vec<u8>, String> {
    if id::digest([&bytes[..]]) == digest {
        Ok(bytes)
    } else {
        Err(format!("the registry sent other bytes than {digest}. Try again, or tell its operator"))
    }
}

struct Session<'a> {
    reference: &'a Reference,
    /// Of the repository, with a final slash.
    base: Url,
    actions: &'a str,
    authorization: RefCell<Option<String>>,
}

impl<'a> Session<'a> {
    fn open(reference: &'a Reference, actions: &'a str) -> Result<Self, String> {
        let host = if reference.registry == "docker.io" {
            "registry-1.docker.io"
        } else {
            &reference.registry
        };
        // As for Docker, a registry on this machine needs no TLS.
        let answers =
            |scheme| web::send("GET", &format!("{scheme}://{host}/v2/"), &[], Vec::new()).is_ok();
        let is_plain =
            web::check(&format!("http://{host}/")).is_ok() && !answers("https") && answers("http");
        let base = format!(
            "{}://{host}/v2/{}/",
            if is_plain { "http" } else { "https" },
            reference.repository
        );
        let base = Url::parse(&base).map_err(|_| format!("`{host}` is not a registry's host"))?;
        Ok(Self { reference, base, actions, authorization: RefCell::default() })
    }

    /// Signs in when it is told to. Any status but a success is an error.
    fn ask(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> Result<Response<Vec<u8>>, String> {
        let url = self
            .base
            .join(path)
            .map_err(|error| format!("the registry gave a wrong address: {error}"))?;
        let send = |body| {
            let authorization =
                self.authorization.borrow().clone().filter(|_| url.origin() == self.base.origin());
            let own = authorization.iter().map(|value| ("authorization", value.as_str()));
            web::send(
                method,
                url.as_str(),
                &own.chain(headers.iter().copied()).collect::<Vec<_>>(),
                body,
            )
        };
        let mut response = send(body.clone())?;
        if let Some(challenge) = response
            .headers()
            .get("www-authenticate")
            .filter(|_| response.status() == StatusCode::UNAUTHORIZED)
        {
            self.authorization.replace(self.sign_in(challenge.to_str().unwrap_or_default())?);
            response = send(body)?;
        }
        let registry = &self.reference.registry;
        let status = response.status();
        let said = serde_json::from_slice::<Value>(response.body()).ok().and_then(|body| {
            Some(format!(": {}", clip(body["errors"][0]["message"].as_str()?, 200)))
        });
        match status.as_u16() {
            200..300 => Ok(response),
            401 | 403 => Err(format!(
                "{registry} refused access ({status}). Check the name, and run `docker login \
                 {registry}`"
            )),
            404 => Err(format!("{registry} doesn't have it. Check the name and the tag")),
            _ => Err(format!("{registry} answered {status}{}", said.unwrap_or_default())),
        }
    }

    /// With Docker's credentials for the registry, if it has any.
    fn sign_in(&self, challenge: &str) -> Result<Option<String>, String> {
        let server = if self.reference.registry == "docker.io" {
            "https://index.docker.io/v1/"
        } else {
            &self.reference.registry
        };
        let credential = docker_credential::get_credential(server)
            .or_else(|_| docker_credential::get_podman_credential(server))
            .ok();
        let basic = match &credential {
            Some(DockerCredential::UsernamePassword(name, password)) => {
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))))
            }
            _ => None,
        };
        if !challenge.to_lowercase().starts_with("bearer") {
            return Ok(basic);
        }
        let field = |name: &str| {
            challenge.split_once(&format!("{name}=\"")).and_then(|(_, rest)| rest.split('"').next())
        };
        let mut realm = field("realm")
            .and_then(|realm| Url::parse(realm).ok())
            .ok_or("the registry doesn't say where to sign in")?;
        let scope = format!("repository:{}:{}", self.reference.repository, self.actions);
        let asked = field("service")
            .map(|service| ("service", service))
            .into_iter()
            .chain([("scope", &*scope)]);
        let response = match &credential {
            Some(DockerCredential::IdentityToken(token)) => {
                let form = asked.chain([
                    ("grant_type", "refresh_token"),
                    ("refresh_token", token),
                    ("client_id", "haft"),
                ]);
                let form = Serializer::new(String::new()).extend_pairs(form).finish();
                web::send(
                    "POST",
                    realm.as_str(),
                    &[("content-type", "application/x-www-form-urlencoded")],
                    form.into(),
                )?
            }
            _ => {
                realm.query_pairs_mut().extend_pairs(asked);
                web::send(
                    "GET",
                    realm.as_str(),
                    &Vec::from_iter(basic.as_deref().map(|basic| ("authorization", basic))),
                    Vec::new(),
                )?
            }
        };
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        Ok(answer["token"]
            .as_str()
            .or(answer["access_token"].as_str())
            .map(|token| format!("Bearer {token}")))
    }

    fn manifest(&self, version: &str) -> Result<Value, String> {
        let bytes = self
            .ask("GET", &format!("manifests/{version}"), &[("accept", ACCEPTED)], Vec::new())?
            .into_body();
        let bytes = if is_digest(version) { verified(bytes, version)? } else { bytes };
        serde_json::from_slice(&bytes).map_err(|_| {
            "the answer is not a manifest. Check that the host is an OCI registry".into()
        })
    }

    /// Returns its descriptor.
    fn upload(&self, media_type: &str, bytes: Vec<u8>) -> Result<Value, String> {
        let digest = id::digest([&bytes[..]]);
        let size = bytes.len();
        let started = self.ask("POST", "blobs/uploads/", &[], Vec::new())?;
        let location =
            started.headers().get("location").and_then(|to| self.base.join(to.to_str().ok()?).ok());
        let mut location = location.ok_or("the registry doesn't say where to upload")?;
        location.query_pairs_mut().append_pair("digest", &digest);
        self.ask("PUT", location.as_str(), &[("content-type", "application/octet-stream")], bytes)?;
        Ok(json!({ "mediaType": media_type, "digest": digest, "size": size }))
    }
}
