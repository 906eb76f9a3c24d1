//! An HTTP client that is held to the same checks as an `http` grant's.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use haft_net::{Network, Reachable, Trust, system_resolver};
use haft_types::{Code, ToolError};
use reqwest::{
    dns::{Name, Resolve, Resolving},
    redirect::Policy,
};
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;

/// For one request of a login's.
const OAUTH_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OAUTH_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Client {
    pub http: reqwest::Client,
    reachable: Reachable,
    has_proxy: bool,
}

/// The client connects only to what this returns, so a name can't lead elsewhere after its check.
struct Checking(Reachable);

impl Resolve for Checking {
    fn resolve(&self, name: Name) -> Resolving {
        let found = self.0.clone().look_up(name.as_str().into());
        Box::pin(async move {
            Ok(Box::new(found.await?.into_iter().map(|ip| SocketAddr::new(ip, 0))) as _)
        })
    }
}

impl Client {
    pub(super) fn new(
        trust: &Trust,
        networks: Vec<Network>,
        proxy: Option<&str>,
    ) -> Result<Self, String> {
        let reachable =
            Reachable { networks, names_its_host: false, resolver: Arc::new(system_resolver) };
        // Many servers send `/mcp` on to `/mcp/`. Any other origin would get the keys.
        let redirects = Policy::custom(|attempt| {
            let is_same =
                attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
            let may_follow = is_same && attempt.previous().len() <= MAX_REDIRECTS;
            if may_follow { attempt.follow() } else { attempt.stop() }
        });
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(Arc::unwrap_or_clone(trust.tls()?))
            .redirect(redirects)
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent("haft")
            // The environment's would hide where a name leads.
            .no_proxy();
        let builder = match proxy {
            Some(url) => {
                builder.proxy(reqwest::Proxy::all(url).map_err(|error| error.to_string())?)
            }
            None => builder.dns_resolver(Checking(reachable.clone())),
        };
        let http = builder.build().map_err(|error| error.to_string())?;
        Ok(Self { http, reachable, has_proxy: proxy.is_some() })
    }

    /// Checks where a URL leads. The resolver never sees an address, or a name that goes to a proxy.
    pub(super) async fn check(&self, url: &Url) -> Result<(), ToolError> {
        match self.reachable.clone().look_up(url.host_str().unwrap_or_default().into()).await {
            // A proxy may know names that this machine doesn't.
            Err(error) if error.code == Code::Denied || !self.has_proxy => Err(error),
            _ => Ok(()),
        }
    }
}

/// The server names the URLs of its login, so each is checked.
impl OAuthHttpClient for Client {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(asked.request)?;
            haft_net::check_url(request.url().as_str())?;
            self.check(request.url()).await?;
            *request.timeout_mut() = Some(OAUTH_TIMEOUT);
            let mut response = self.http.execute(request).await?;
            let mut whole = axum::http::Response::new(Vec::new());
            *whole.status_mut() = response.status();
            *whole.headers_mut() = response.headers().clone();
            while let Some(chunk) = response.chunk().await? {
                whole.body_mut().extend(chunk);
                if whole.body().len() > MAX_OAUTH_BYTES {
                    return Err("the answer is larger than 1MiB".into());
                }
            }
            Ok(whole)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the check runs here, so nothing is sent to these addresses even if it is wrong.
    #[tokio::test]
    async fn an_inner_address_is_refused_with_or_without_a_proxy() {
        for proxy in [None, Some("http://127.0.0.1:9")] {
            let client = Client::new(&Trust::default(), vec![Network::Private], proxy).unwrap();
            for (url, expected) in [
                ("https://10.0.0.1/token", None),
                ("https://[fe80::1]/token", Some(Code::Denied)),
                ("https://localhost/token", Some(Code::Denied)),
                ("https://2130706433/token", Some(Code::Denied)),
            ] {
                let checked = client.check(&url.parse().unwrap()).await;
                assert_eq!(checked.err().map(|error| error.code), expected, "{url}");
            }
        }
    }
}
