//! The tighter config that real use would allow.

use haft_dispatch::{Registry, Usage};
use haft_host::{Tighter, tighter_config};
use haft_store::Store;
use serde::Serialize;

use crate::{config::Config, failure::Result, print, state};

#[derive(Serialize)]
pub(super) struct Unused {
    /// How many calls this rests on.
    calls: i64,
    days: i64,
    /// Whether the audit log goes back that far.
    is_complete: bool,
    plugins: Vec<Tighter>,
}

/// `None` if no tool has been called, or every grant was needed.
pub(super) async fn find(
    config: &Config,
    registry: &Registry,
    store: &Store,
) -> Result<Option<Unused>> {
    while !store.sum_up_audit().await? {}
    let usage = Usage::read(store, &state::deployment(config)?, registry).await?;
    if usage.tools.is_empty() {
        return Ok(None);
    }
    let plugins = tighter_config(config, registry, &usage).await?;
    let calls = usage.tools.values().map(|totals| totals.calls()).sum();
    let unused = Unused { calls, days: Usage::DAYS, is_complete: usage.is_complete, plugins };
    Ok(Some(unused).filter(|unused| !unused.plugins.is_empty()))
}

impl Unused {
    pub(super) fn show(&self) {
        let calls = print::count(self.calls as usize, "call");
        print::line(format!(
            "\nA tighter config would have allowed the same {calls} in the last {} days:",
            self.days
        ));
        for Tighter { plugin, was_called, slots } in &self.plugins {
            if !was_called {
                print::line(format!(
                    "  # Remove [plugins.{plugin}], as none of its tools was called."
                ));
                continue;
            }
            print::line(format!("  [plugins.{plugin}]"));
            for slot in slots {
                let name = &slot.slot;
                if slot.keeps_default {
                    print::line(
                        "  # The first of these is unused. It stays, as it is the default.",
                    );
                }
                print::line(match &slot.grants[..] {
                    [] => format!("  # Remove grants.{name}."),
                    [only] => format!("  grants.{name} = {}", toml::Value::from(only.clone())),
                    all => format!("  grants.{name} = {}", toml::Value::from(all.to_vec())),
                });
            }
        }
        if !self.is_complete {
            print::line(
                "The audit log is younger than that, so what is unused so far may yet be needed.",
            );
        }
    }
}
