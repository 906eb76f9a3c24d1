//! `haft:plugin/metrics` for guests.

use std::sync::Arc;

use haft_sandbox::{Answer, CallState, SlotAccess, leave_event_loop};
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

#[derive(Clone)]
pub struct Handle {
    slot: Arc<SlotAccess>,
    /// Each with what the caller may see through it.
    grants: Arc<[(Arc<MetricsGrant>, Guard)]>,
}

impl Handle {
    /// The first grant that has the metric.
    fn grant(&self, metric: &str) -> &(Arc<MetricsGrant>, Guard) {
        self.grants
            .iter()
            .find(|(grant, _)| grant.metrics.contains_key(metric))
            .unwrap_or(&self.grants[0])
    }

    async fn access(&self, metric: &str) -> Result<Access<'_>, ToolError> {
        self.slot.require("read")?;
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

fn conclude(
    state: &mut CallState,
    handle: &Handle,
    metric: &str,
    result: Result<impl serde::Serialize, ToolError>,
) -> Answer<String> {
    state.trail.note(&handle.slot.name, "read", metric, &result);
    let json = result.and_then(|answer| {
        serde_json::to_string(&answer).map_err(|error| ToolError::failed(error.to_string()))
    });
    Ok(json.map_err(Into::into))
}

impl wit::Host for CallState {}

impl wit::HostMetrics for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        leave_event_loop().await;
        let role = self.restrictions.clone().unwrap_or_default();
        let guarded =
            |grant: Arc<MetricsGrant>| (grant.clone(), Guard::new(&grant.restrictions, &role));
        let opened = self.slot(&slot).map(|(slot, grants)| Handle {
            slot,
            grants: grants.into_iter().map(guarded).collect(),
        });
        self.hand_over(opened.map_err(Into::into))
    }

    async fn catalog(&mut self, handle: Resource<Handle>) -> Answer<String> {
        let handle = self.table.get(&handle)?.clone();
        let names: std::collections::BTreeSet<_> =
            handle.grants.iter().flat_map(|(grant, _)| grant.metrics.keys()).collect();
        let outlines = async {
            handle.slot.require("read")?;
            let each =
                futures::future::join_all(names.into_iter().map(|name| handle.outline(name)));
            Ok(each.await.into_iter().flatten().collect::<Vec<_>>())
        }
        .await;
        conclude(self, &handle, "the catalog", outlines)
    }

    async fn describe(&mut self, handle: Resource<Handle>, metric: String) -> Answer<String> {
        let handle = self.table.get(&handle)?.clone();
        let result = async { handle.access(&metric).await?.describe().await }.await;
        conclude(self, &handle, &metric, result)
    }

    async fn query(&mut self, handle: Resource<Handle>, request: String) -> Answer<String> {
        let (handle, request) =
            (self.table.get(&handle)?.clone(), crate::parse::<Request>(&request));
        let metric = request.as_ref().map(|request| request.metric.clone()).unwrap_or_default();
        let result = async {
            let request = request?;
            handle.access(&metric).await?.query(&request).await
        }
        .await;
        conclude(self, &handle, &metric, result)
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}
