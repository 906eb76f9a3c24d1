//! Haft as a library: the example with a capability of its own, and a host without a feature.

use std::path::Path;

use haft_capability::{Built, ConfigTable, Context, FlagArgs, Provider};
use haft_host::{Builder, Error};
use serde_json::{Value, from_value, json};

use crate::support::{Client, World, assert_contains, target_dir};

const FEATURES: [&str; 4] = ["containers", "data", "git", "mail"];

#[test]
fn the_example_serves_a_capability_of_its_own_through_the_gate() {
    let example = target_dir().join("debug/examples/bell");
    assert!(example.exists(), "build it first: cargo build --workspace --example bell");
    let world = World::with_config(
        "[plugins.butler]\nsource = '$BELL'\ngrants.bell = { bell = 'kitchen' }",
    );
    let mut client = Client::start(&mut world.program(example)).initialized();

    let tools = client.tools();
    let dinner = tools.iter().find(|tool| tool["name"] == "butler_dinner").unwrap();
    assert_eq!(dinner["annotations"]["readOnlyHint"], false);
    assert_eq!(client.call("butler_dinner", json!({})).ok(), json!({ "rang": true }));
    client.call("butler_undeclared", json!({})).fails("denied");
    assert_eq!(client.close().exits(0).stderr, "The kitchen bell rings: \"dinner\"\n");

    let records = world.audit();
    let handles = |tool: &str| {
        let mut of_tool = records.iter().filter(|record| record["tool"] == tool);
        of_tool.next_back().unwrap_or_else(|| panic!("{records:?}"))["handles"].clone()
    };
    assert_contains(handles("butler.dinner")["used"].to_string(), r#""right":"ring""#);
    assert_eq!(handles("butler.undeclared")["denied"][0]["slot"], "bell");
}

/// A builder for this config, which keeps its state in `world`.
fn builder(world: &World, config: &str) -> Builder {
    world.write_config("haft.toml", &format!("state = 'state'\n{config}"));
    Builder::new()
        .config_file(world.path("haft.toml"))
        .ignore_state_variable()
        .cache_dir(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
}

async fn refusal(builder: Builder) -> Error {
    builder.start().await.err().expect("the host started")
}

/// A provider with a table, and no capability.
struct Rooms(&'static [&'static str]);

impl Provider for Rooms {
    fn kinds(&self) -> &'static [&'static str] {
        self.0
    }

    fn build(&self, context: &Context<'_>) -> Built {
        for document in &context.documents {
            if let Some(room) = document.root.get("rooms").and_then(|rooms| rooms.get("attic")) {
                return Err(document.blame(room.error("there is no attic")));
            }
        }
        Ok(Vec::new())
    }

    fn config_tables(&self) -> &'static [ConfigTable] {
        const { &[ConfigTable::includable("rooms")] }
    }
}

#[tokio::test]
async fn a_providers_table_is_checked_like_any_other() {
    let world = World::new();
    world.write("more.toml", "\n[rooms.attic]\n").write("typo.toml", "[roms.hall]\n");
    for (config, expected) in [
        ("[roms.hall]", "haft.toml:2:2: unknown key `roms`. Did you mean `rooms`?"),
        ("rooms = 3", "haft.toml:2:9: invalid type"),
        ("include = ['more.toml']", "more.toml:2:1: there is no attic"),
        ("include = ['typo.toml']", "typo.toml:1:2: unknown key `roms`. Did you mean `rooms`?"),
    ] {
        let error = refusal(builder(&world, config).provider(Rooms(&[]))).await;
        assert!(matches!(error, Error::Config(_)), "{error}");
        assert_contains(error.to_string(), expected);
    }
    let nested = refusal(builder(&world, "limits.roms = 1").provider(Rooms(&[]))).await;
    assert!(!nested.to_string().contains("rooms"), "{nested}");

    let twice = refusal(builder(&world, "").provider(Rooms(&["dir"]))).await;
    assert_contains(twice.to_string(), "two providers have the kind `dir`");
}

#[tokio::test]
async fn a_config_that_uses_a_missing_feature_is_told_its_name() {
    let world = World::new();
    let grant = |grant| format!("[plugins.a]\nsource = 'builtin:demo'\ngrants.a = {{ {grant} }}");
    for (feature, config) in [
        ("containers", "[containers.a]".into()),
        ("containers", grant("container = 'a'")),
        ("data", "[views.a]".into()),
        ("data", grant("queries = ['*']")),
        ("git", grant("repository = '.'")),
        ("mail", "[mailboxes.a]".into()),
        ("mail", grant("mailbox = 'a'")),
    ] {
        let error = refusal(builder(&world, &config).turn_off(feature)).await;
        assert!(matches!(error, Error::Config(_)), "{error}");
        assert_contains(error.to_string(), &format!("needs the `{feature}` feature"));
    }
    let flag = builder(&world, "").turn_off("mail").flag("mail", FlagArgs::default());
    assert_contains(refusal(flag).await.to_string(), "--mail: it needs the `mail` feature");
}

#[test]
fn a_stand_in_has_the_names_of_the_provider_that_it_replaces() {
    let real = Builder::new().load().unwrap();
    let absent = FEATURES.into_iter().fold(Builder::new(), Builder::turn_off).load().unwrap();
    for (real, absent) in real.providers().iter().zip(absent.providers().iter()) {
        assert_eq!(real.config_tables(), absent.config_tables());
        assert_eq!(real.state_folders(), absent.state_folders());
        assert_eq!(real.flag().map(|flag| flag.name()), absent.flag().map(|flag| flag.name()));
    }
}

#[tokio::test]
async fn a_plugin_that_imports_a_missing_capability_still_runs() {
    let world = World::new();
    // The rogue imports every interface.
    let builder = builder(&world, "[plugins.rogue]\nsource = '$ROGUE'");
    let host = FEATURES.into_iter().fold(builder, Builder::turn_off).start().await.unwrap();
    let act = async |act: Value| host.call("rogue_bare", from_value(act).unwrap()).await.result;
    assert!(act(json!({ "do": "return", "text": r#"{"content":[]}"# })).await.is_ok());
    for name in ["start", "metric"] {
        let error = act(json!({ "do": name })).await.err().unwrap().to_string();
        assert_contains(error, "denied: this tool holds no such slot, as this Haft was built");
    }
    host.finish().await.unwrap();
}
