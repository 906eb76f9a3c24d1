//! Asking a plugin about itself.

use std::sync::Arc;

use haft_sandbox::{Entry, Invocation};
use haft_types::{Limits, Span, text};

use crate::{
    Manifest,
    code::Code,
    manifest::{Declared, Noun},
};

/// For each question. One slow plugin holds up the start no longer.
const LOAD_TIMEOUT: Span = Span::seconds(5);

pub(crate) struct Asker<'a> {
    code: &'a Code,
    limits: Limits,
}

impl<'a> Asker<'a> {
    /// The operator's limits are for calls, and a tight one shouldn't keep the plugin from loading.
    pub(crate) fn new(code: &'a Code, calls: Limits) -> Self {
        let memory = calls.memory.max(Limits::default().memory);
        Self {
            code,
            limits: Limits {
                timeout: LOAD_TIMEOUT,
                memory,
                stack: calls.stack,
                ..Limits::default()
            },
        }
    }

    pub(crate) async fn manifest(&self) -> Result<Manifest, String> {
        let asking = self.ask("manifest", Entry::Manifest, "{}".into());
        Manifest::parse(&self.code.answer(&["manifest"], asking).await?)
    }

    /// Its tools, resources and prompts. `grants` has the grants' descriptions.
    pub(crate) async fn lists(
        &self,
        manifest: &Manifest,
        grants: String,
        settings: Arc<str>,
    ) -> Result<Vec<Declared>, String> {
        let offered = |interface, function| {
            manifest.offers(interface).then(|| Entry::Offered {
                interface,
                function,
                arguments: vec![grants.clone()],
            })
        };
        let mut all = Vec::new();
        for (noun, entry) in [
            (Noun::Tool, Some(Entry::ListTools { grants: grants.clone() })),
            (Noun::Resource, offered("resources", "list-resources")),
            (Noun::Prompt, offered("prompts", "list-prompts")),
        ] {
            let Some(entry) = entry else { continue };
            let what = format!("{} list", noun.as_str());
            let asking = self.ask(&what, entry, settings.clone());
            let answer = self.code.answer(&[&what, &grants, &settings], asking).await?;
            all.extend(Declared::parse_list(noun, &what, &answer)?);
        }
        manifest.check(&all)?;
        Ok(all)
    }

    async fn ask(&self, what: &str, entry: Entry, settings: Arc<str>) -> Result<String, String> {
        let invocation = Invocation { settings, ..Invocation::new(self.limits) };
        let run = self.code.program().await?.run(entry, invocation).await;
        run.result.map_err(|error| {
            // The rest of the message is advice for a caller.
            let happened = error.message.split(". ").next().unwrap_or_default();
            let printed = match run.usage.printed.stderr.trim() {
                "" => String::new(),
                stderr => format!(". It printed: {}", text::clip(stderr, 1000)),
            };
            format!(
                "reading its {what} failed with {} ({}){printed}",
                error.code,
                text::clip(happened, 300)
            )
        })
    }
}
