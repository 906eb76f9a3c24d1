//! `haft:plugin/http` for guests.

use haft_sandbox::{Answer, CallState};
use haft_types::{ToolError, text::clip};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::http as wit;
use crate::{
    exchange::{Exchange, Request},
    grant::HttpGrant,
};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/http@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/http.http": super::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub type Handle = haft_sandbox::Handle<Exchange>;

fn header_map(headers: Vec<(String, String)>) -> Result<HeaderMap, ToolError> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let header =
            name.parse::<HeaderName>().ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        header.and_then(|(name, value)| map.try_append(name, value).ok()).ok_or_else(|| {
            ToolError::invalid(format!(
                "the header `{}` has a character that no header can, such as a line break.",
                clip(&name, 80)
            ))
        })?;
    }
    Ok(map)
}

impl wit::Host for CallState {}

impl wit::HostHttp for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot::<HttpGrant, _>(&slot, "", |opening| {
            let mut grants = opening.state.wasi_grants();
            grants.retain(|(held, _)| held.name == slot);
            Ok(Exchange::new(opening.state, grants))
        })
        .await
    }

    async fn send(
        &mut self,
        handle: Resource<Handle>,
        method: String,
        url: String,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
        redirects: u8,
    ) -> Answer<wit::Response> {
        // It goes to the gate itself, once for each redirect.
        let exchange = self.handle(&handle)?.describe(Exchange::clone);
        let result = async {
            let method = method
                .to_uppercase()
                .parse()
                .map_err(|_| ToolError::invalid("that is not an HTTP method."))?;
            let request = Request {
                method,
                url: exchange.parse_url(&url)?,
                headers: header_map(headers)?,
                body,
            };
            let (url, response) = exchange.follow(request, redirects).await?;
            let headers = response.headers().iter().map(|(name, value)| {
                (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
            });
            Ok(wit::Response {
                url: url.into(),
                status: response.status().as_u16(),
                headers: headers.collect(),
                body: response.into_body(),
            })
        };
        Ok(result.await.map_err(|error: ToolError| error.into()))
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
