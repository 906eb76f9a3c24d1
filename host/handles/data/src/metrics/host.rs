//! `haft:plugin/metrics` for guests.

use std::sync::Arc;

use haft_sandbox::{Action, Answer, CallState, Held};
use haft_types::{Code, ToolError};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::metrics as wit;
use super::{access::Access, grant::MetricsGrant, query::Request};
use crate::guard::Guard;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/metrics@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/metrics.metrics": super::Handle,
        },
    });
}

pub(super) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub type Handle = haft_sandbox::Handle<OpenMetrics>;

pub struct OpenMetrics {
    /// Each with what the caller may see through it.
    grants: Vec<(Arc<MetricsGrant>, Guard)>,
}

impl OpenMetrics {
    /// The first grant that has the metric.
    fn grant(&self, metric: &str) -> &(Arc<MetricsGrant>, Guard) {
        self.grants
            .iter()
            .find(|(grant, _)| grant.metrics.contains_key(metric))
            .unwrap_or(&self.grants[0])
    }

    async fn access(&self, metric: &str) -> Result<Access<'_>, ToolError> {
        let (grant, guard) = self.grant(metric);
        Access::new(grant, guard, metric).await
    }

    /// `None` if the caller may not use it. One whose database is down is still listed.
    async fn outline(&self, metric: &str) -> Option<serde_json::Value> {
        let (grant, guard) = self.grant(metric);
        match Access::new(grant, guard, metric).await {
            Err(error) if error.code == Code::Denied => None,
            access => {
                Some(access.or_else(|_| Access::by_name(grant, guard, metric)).ok()?.outline())
            }
        }
    }
}

fn encode(answer: impl serde::Serialize) -> Result<String, ToolError> {
    serde_json::to_string(&answer).map_err(|error| ToolError::failed(error.to_string()))
}

impl wit::Host for CallState {}

impl wit::HostMetrics for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        let role = self.restrictions.clone().unwrap_or_default();
        let guarded =
            |grant: &Arc<MetricsGrant>| (grant.clone(), Guard::new(&grant.restrictions, &role));
        self.open_slot(&slot, "", |opening| {
            Ok(OpenMetrics { grants: opening.grants.iter().map(guarded).collect() })
        })
        .await
    }

    async fn catalog(&mut self, handle: Resource<Handle>) -> Answer<String> {
        let catalog = async |open: Held<OpenMetrics>| {
            let names: std::collections::BTreeSet<_> =
                open.grants.iter().flat_map(|(grant, _)| grant.metrics.keys()).collect();
            let outlines: Vec<_> = names.into_iter().map(|name| open.outline(name)).collect();
            let outlines = futures::future::join_all(outlines).await;
            encode(outlines.into_iter().flatten().collect::<Vec<_>>())
        };
        self.handle(&handle)?.act_async(Action::read("read", "the catalog"), catalog).await
    }

    async fn describe(&mut self, handle: Resource<Handle>, metric: String) -> Answer<String> {
        let describe =
            async |open: Held<OpenMetrics>| encode(open.access(&metric).await?.describe().await?);
        self.handle(&handle)?.act_async(Action::read("read", &metric), describe).await
    }

    async fn query(&mut self, handle: Resource<Handle>, request: String) -> Answer<String> {
        let query = async |open: Held<OpenMetrics>| {
            let request = crate::parse::<Request>(&request)?;
            open.permit().set_target(&request.metric);
            encode(open.access(&request.metric).await?.query(&request).await?)
        };
        self.handle(&handle)?.act_async(Action::read("read", ""), query).await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
