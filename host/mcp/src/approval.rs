//! Haft's own question to a client: whether its user approves a call.

use haft_dispatch::{ClientAnswer, ClientQuestion, Response, Writes};
use haft_types::{ToolError, json};
use serde_json::{Value, json};

use crate::Server;

/// Among a round's questions.
pub(crate) const KEY: &str = "haft-approval";

const FIELD: &str = "decision";

/// Each value of the field, its label, and what it means.
const CHOICES: [(&str, &str, ClientAnswer); 3] = [
    ("approve", "Approve once", ClientAnswer::Approve),
    (
        "remember",
        "Approve, and allow this destination until the marks end",
        ClientAnswer::ApproveAndRemember,
    ),
    ("reject", "Reject", ClientAnswer::Reject),
];

impl Server {
    /// What to ask about a call that waits for a person, unless making it again could write twice.
    pub(crate) async fn approval_question(&self, response: &Response) -> Option<ClientQuestion> {
        let id = response.result.as_ref().err()?.approval.as_ref()?;
        if response.writes.is_uncertain() {
            return None;
        }
        self.dispatcher.client_question(&self.caller, id).await
    }
}

/// The form has a required field, as some clients accept one with none without showing it.
pub(crate) fn form(question: &ClientQuestion) -> json::Object {
    let offered = CHOICES.iter().filter(|(.., answer)| {
        question.can_remember || *answer != ClientAnswer::ApproveAndRemember
    });
    let values: Vec<_> = offered.clone().map(|(value, ..)| *value).collect();
    let labels: Vec<_> = offered.map(|(_, label, _)| *label).collect();
    let field =
        json!({ "type": "string", "title": "Your decision", "enum": values, "enumNames": labels });
    let schema = json!({ "type": "object", "properties": { FIELD: field }, "required": [FIELD] });
    let params = json!({ "mode": "form", "message": question.message, "requestedSchema": schema });
    [(KEY.into(), json!({ "method": "elicitation/create", "params": params }))]
        .into_iter()
        .collect()
}

/// `None` if the person hasn't decided, as when they have closed the form.
pub(crate) fn read_answer(result: &Value) -> Option<ClientAnswer> {
    match (result["action"].as_str()?, &result["content"][FIELD]) {
        ("decline", _) => Some(ClientAnswer::Reject),
        ("accept", Value::Null) => Some(ClientAnswer::Approve),
        ("accept", chosen) => {
            CHOICES.iter().find(|(value, ..)| chosen == value).map(|(.., answer)| *answer)
        }
        _ => None,
    }
}

/// How a call ends when its question got no decision.
pub(crate) fn unanswered(approval: &str, trace: String) -> Response {
    let message = format!(
        "the user was asked, and hasn't decided. It still waits for `haft approve {approval}`. \
         Don't repeat it until they say so."
    );
    Response::made_by_host(trace, Err(ToolError::awaiting(approval, message)), Writes::None)
}
