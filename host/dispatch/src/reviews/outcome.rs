//! What became of a call after a person approved it.

use haft_sandbox::review::OutcomeState;
use haft_store::{Approval, Kind, Store, StoreError};
use haft_types::id;

/// What is known of an approved call.
pub struct CallOutcome {
    pub state: OutcomeState,
    /// A word or two, for a list.
    pub label: String,
    /// Follows "Kim approved it."
    pub sentence: String,
    /// The id of the call that used the approval, while the audit log has it.
    pub trace: Option<String>,
}

/// `None` unless the approval is a call's, and was given. The outcome is the audit log's, since
/// an approval is used up before its call runs.
pub async fn call_outcome(
    store: &Store,
    approval: &Approval,
) -> Result<Option<CallOutcome>, StoreError> {
    use OutcomeState::{Done, NotDone, UnderWay, Unknown};
    if approval.kind != Approval::CALL || !matches!(approval.state(), "approved" | "used") {
        return Ok(None);
    }
    let stored = store.call_that_used(approval).await?;
    let trace = stored.as_ref().map(|stored| stored.record.trace.clone());
    let said = |state, label: &str, sentence: &str| {
        let trace = trace.clone();
        Ok(Some(CallOutcome { state, label: label.into(), sentence: sentence.into(), trace }))
    };
    let Some(stored) = stored else {
        return match approval.state() {
            "used" => said(
                Unknown,
                "no outcome",
                "The call has begun, and the audit log has no outcome for it.",
            ),
            _ if approval.expires_at <= id::now_ms() => {
                said(NotDone, "never ran", "Its caller didn't repeat it in time, so it never ran.")
            }
            _ => said(UnderWay, "not run yet", "It runs once, when its caller repeats it."),
        };
    };
    if stored.record.kind == Kind::INTENT {
        let sentence = "The call is still running, or Haft stopped before it ended.";
        return said(Unknown, "no outcome", sentence);
    }
    let detail = stored.detail();
    let outcome = stored.record.outcome.replace('_', " ");
    let is_uncertain = matches!(detail["writes"].as_str(), Some("partial" | "unanswered"));
    let doubt = if is_uncertain { " It may have done a part of its job." } else { "" };
    let state = if is_uncertain { Unknown } else { NotDone };
    if let Some(error) = detail["error"].as_str() {
        return said(state, &outcome, &format!("The call ended as {outcome}: {error}{doubt}"));
    }
    if let Some(failure) = stored.command_failure() {
        return said(
            NotDone,
            &failure,
            &format!("The call ran, and its command failed: {failure}."),
        );
    }
    if let Some(reason) = detail["handles"]["denied"][0]["reason"].as_str() {
        let sentence = format!("The call ended, but a part of it was denied: {reason}");
        return said(Unknown, "partly denied", &sentence);
    }
    match detail["commands"].as_array().into_iter().flatten().any(|it| it["running"] == true) {
        true => said(UnderWay, "started", "The call started its command, which went on after it."),
        false if is_uncertain => said(Unknown, "unanswered", "One of its writes got no answer."),
        false => said(Done, "succeeded", "The call has run, and succeeded."),
    }
}
