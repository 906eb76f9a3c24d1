//! `haft:plugin/queries` for guests.

use std::sync::Arc;

use haft_sandbox::{Answer, CallState, SlotAccess, leave_event_loop};
use haft_types::{Code, ToolError, text::clip};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::queries as wit;
use super::{grant::QueriesGrant, run::run};
use crate::guard::Guard;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/queries@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/queries.queries": super::Handle,
        },
    });
}

pub(super) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

#[derive(Clone)]
pub struct Handle {
    slot: Arc<SlotAccess>,
    grants: Vec<Arc<QueriesGrant>>,
}

impl wit::Host for CallState {}

impl wit::HostQueries for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        leave_event_loop().await;
        let opened = self.slot(&slot).map(|(slot, grants)| Handle { slot, grants });
        self.hand_over(opened.map_err(Into::into))
    }

    async fn run(
        &mut self,
        handle: Resource<Handle>,
        name: String,
        parameters: String,
    ) -> Answer<String> {
        let (Handle { slot, grants }, role) =
            (self.table.get(&handle)?.clone(), self.restrictions.clone().unwrap_or_default());
        let found = grants
            .iter()
            .find_map(|grant| Some((grant, grant.statements.get(&name)?)))
            .filter(|_| slot.has("run") && slot.items.contains(&name));
        let found = found.ok_or_else(|| {
            ToolError::denied(format!(
                "this tool may not run the statement `{}`. It must both declare it and be granted \
                 it.",
                clip(&name, 80)
            ))
        });
        // Noted before the wait, during which the call may be cancelled.
        self.trail.note(&slot.name, "run", &name, &found);
        let (grant, statement) = match found {
            Ok(found) => found,
            Err(error) => return Ok(Err(error.into())),
        };
        let result = async {
            let guard = Guard::new(&grant.restrictions, &role);
            grant.catalog.require_sound_masks(&guard).await?;
            run(statement, &guard, &crate::parse(&parameters)?).await
        }
        .await;
        if result.as_ref().is_err_and(|error| error.code == Code::Denied) {
            self.trail.note(&slot.name, "run", &name, &result);
        }
        Ok(result.map(|table| serde_json::json!(table).to_string()).map_err(Into::into))
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}
