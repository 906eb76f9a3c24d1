//! `haft:plugin/queries` for guests.

use std::sync::Arc;

use haft_sandbox::{Action, Answer, CallState, Held, Passage};
use haft_types::{ToolError, text::clip};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::queries as wit;
use super::{
    grant::QueriesGrant,
    run::{effect, run},
};
use crate::{guard::Guard, source::Table};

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

pub type Handle = haft_sandbox::Handle<Statements>;

pub struct Statements(Vec<Arc<QueriesGrant>>);

impl wit::Host for CallState {}

impl wit::HostQueries for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot(&slot, "", |opening| Ok(Statements(opening.grants.clone()))).await
    }

    async fn run(
        &mut self,
        handle: Resource<Handle>,
        name: String,
        parameters: String,
    ) -> Answer<String> {
        let role = self.restrictions.clone().unwrap_or_default();
        let work = async |held: Held<Statements>| {
            let found = held.0.iter().find_map(|grant| Some((grant, grant.statements.get(&name)?)));
            let Some((grant, statement)) = found.filter(|_| held.slot().items.contains(&name))
            else {
                return Err(ToolError::denied(format!(
                    "this tool may not run the statement `{}`. It must both declare it and be \
                     granted it.",
                    clip(&name, 80)
                )));
            };
            let guard = Guard::new(&grant.restrictions, &role);
            grant.catalog.require_sound_masks(&guard).await?;
            let parameters = crate::parse(&parameters)?;
            let permit = held.permit();
            permit.note_grant(&**grant);
            permit.gate().mark(permit.source_of(&**grant), "");
            if permit.preview(|| effect(statement, &parameters))? == Passage::Pretend {
                return Ok(serde_json::json!(Table::default()).to_string());
            }
            if statement.writes {
                permit.begin_write()?;
            }
            Ok(serde_json::json!(run(statement, &guard, &parameters).await?).to_string())
        };
        self.handle(&handle)?
            .act_async(Action::read("run", &name).previewed().marking_itself(), work)
            .await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
