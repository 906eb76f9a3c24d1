//! Serves the tools of `haft.toml` over stdio, with one capability that Haft doesn't have: `bell`.

use std::sync::Arc;

use haft_capability::{Built, Context, Provider};
use haft_host::{Builder, Mode, Server};
use haft_sandbox::{Action, Answer, CallState, Capability, Grant, GrantError, GrantSite};
use haft_sandbox::{Effects, Interface, Reach, SlotAccess};
use wasmtime::component::{HasSelf, Resource};

wasmtime::component::bindgen!({
    path: "../../wit",
    inline: "package example:bell;
        interface bells {
            use haft:plugin/types@1.0.0.{error};
            resource bell {
                open: static func(slot: string) -> result<bell, error>;
                ring: func(message: string) -> result<_, error>;
            }
        }
        world host { import bells; }",
    imports: { default: async | trappable },
    with: { "haft:plugin/types": haft_sandbox::bindings::types, "example:bell/bells.bell": Bell },
});
use example::bell::bells;

/// A grant in the config, such as `{ bell = "kitchen" }`.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BellGrant {
    bell: String,
}

impl Grant for BellGrant {
    fn kind(&self) -> &'static str {
        "bell"
    }
    fn allows(&self, right: &str) -> bool {
        right == "ring"
    }
    fn reach(&self, access: &SlotAccess) -> Reach {
        let effects = Effects { writes: access.has("ring"), reaches_outside: false };
        Reach { effects, ..Reach::default() }
    }
    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "name": self.bell })
    }
    fn summary(&self) -> String {
        format!("the {} bell", self.bell)
    }
}

/// What a plugin holds. The grant inside can be reached only through `act`, which is the gate.
pub type Bell = haft_sandbox::Handle<Arc<BellGrant>>;

impl bells::Host for CallState {}
impl bells::HostBell for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Bell>> {
        self.open_slot(&slot, "", |opening| Ok(opening.bind(0))).await
    }
    async fn ring(&mut self, bell: Resource<Bell>, message: String) -> Answer<()> {
        self.handle(&bell)?.act(Action::write("ring", &message), |grant| {
            eprintln!("The {} bell rings: {message:?}", grant.bell);
            Ok(())
        })
    }
    async fn drop(&mut self, bell: Resource<Bell>) -> wasmtime::Result<()> {
        self.close(bell)
    }
}

struct Bells;

impl Capability for Bells {
    fn kind(&self) -> &'static str {
        "bell"
    }
    fn interface(&self) -> Interface {
        Interface::new(|linker| bells::add_to_linker::<_, HasSelf<_>>(linker, |state| state))
    }
    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(site.table.parse::<BellGrant>()?))
    }
}

impl Provider for Bells {
    fn kinds(&self) -> &'static [&'static str] {
        &["bell"]
    }
    fn build(&self, _: &Context<'_>) -> Built {
        Ok(vec![Arc::new(Bells)])
    }
}

#[tokio::main]
async fn main() -> haft_host::Result {
    let config = Builder::new().provider(Bells).config_file("haft.toml").load()?;
    Server::start(&config, haft_types::Caller::local(None), Mode::Stdio).await?.run().await
}
