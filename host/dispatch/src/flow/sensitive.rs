//! Holds a tool that has `sensitive` or `sends_to`, by its caller's marks.

use haft_sandbox::{Access, FlowGuard, FlowQuestion};
use haft_types::{MarkKind, ToolError};
use serde_json::Value;

use super::{Guard, KnownGlob};
use crate::{Tool, ToolSpec};

/// In one call.
const MAX_RECIPIENTS: usize = 1000;

/// What the operator has said of one tool.
#[derive(Clone, Default)]
pub(crate) struct Sensitivity {
    pub is_sensitive: bool,
    /// The arguments that hold its recipients.
    pub sends_to: Vec<String>,
    known: Vec<KnownGlob>,
}

impl Sensitivity {
    pub(crate) fn of(spec: &ToolSpec, access: &Access) -> Self {
        let by_default = || access.reaches().any(|reach| reach.is_sensitive);
        Self {
            is_sensitive: spec.sensitive.unwrap_or_else(by_default),
            sends_to: spec.sends_to.clone(),
            known: spec.known.clone(),
        }
    }

    pub(crate) fn is_set(&self) -> bool {
        self.is_sensitive || !self.sends_to.is_empty()
    }

    /// The recipients that aren't known. `None` if the call names none, so that they can't be told.
    fn strangers(&self, arguments: &Value) -> Option<Vec<String>> {
        let mut recipients = Vec::new();
        for value in self.sends_to.iter().map(|name| &arguments[name]) {
            let each = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for item in each.iter().filter(|item| !item.is_null() && **item != "") {
                recipients.push(item.as_str().map_or_else(|| item.to_string(), String::from));
            }
        }
        if recipients.is_empty() {
            return None;
        }
        recipients.retain(|recipient| !self.known.iter().any(|glob| glob.matches(recipient)));
        Some(recipients)
    }
}

/// All of it, to tell whether a reload has changed it.
impl std::fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?} {:?}", self.is_sensitive, self.sends_to, self.known)
    }
}

/// Why this call must wait for a person, if it must.
pub(crate) async fn question(
    guard: &Guard,
    tool: &Tool,
    arguments: &Value,
) -> Result<Option<FlowQuestion>, ToolError> {
    let sensitivity = &tool.sensitivity;
    let strangers = sensitivity.strangers(arguments);
    match &strangers {
        Some(all) if all.is_empty() => return Ok(None),
        Some(all) if all.len() > MAX_RECIPIENTS => {
            return Err(ToolError::invalid(format!(
                "one call may have {MAX_RECIPIENTS} recipients that aren't known. Send to fewer."
            )));
        }
        _ => {}
    }
    let marks = guard.marks().await?;
    let may_be_misled = sensitivity.is_sensitive && marks.has(MarkKind::Untrusted);
    let may_leak = !sensitivity.sends_to.is_empty() && marks.has(MarkKind::Private);
    if !may_be_misled && !may_leak {
        return Ok(None);
    }
    let Some(strangers) = strangers else {
        return guard.question(&marks, Vec::new()).await.map(Some);
    };
    let named: Vec<_> =
        strangers.iter().map(|who| format!("{who} (through {})", tool.id)).collect();
    match guard.not_allowed(&named).await? {
        rest if rest.is_empty() => Ok(None),
        rest => guard.question(&marks, rest).await.map(Some),
    }
}
