//! What a person is shown of a call that waits, and of the flow guard's reasons.

use haft_sandbox::{
    FlowQuestion,
    review::{Block, Field, Format, Review, Warning, Wording},
};
use haft_store::Approval;
use serde_json::Value;

use crate::stages::approval::CallDetail;

pub(super) const CALL: Wording = Wording {
    label: "call",
    noun: "call",
    plural: "calls that need an approval or that the flow guard has held",
    heading: "What it will do",
    button: "Approve",
    question: "Let it run?",
    done: "approved",
};

fn code(title: &str, text: String) -> Block {
    Block { title: title.into(), format: Format::Code, text }
}

pub(super) fn review_call(approval: &Approval) -> Review {
    let detail: CallDetail = serde_json::from_str(&approval.detail).unwrap_or_default();
    let mut review = Review::new(&CALL, approval.binding.tool.clone());
    review.body.push(code("Arguments", format!("{:#}", detail.arguments)));
    for effect in &detail.effects {
        review.body.push(code(&effect.title, effect.text.clone()));
    }
    let warnings = [
        (
            detail.effects.iter().any(|effect| effect.is_loose()),
            "not_previewed",
            "Haft can't show all that this call writes. For that part, you approve its arguments.",
        ),
        (
            detail.effects.iter().any(|effect| effect.is_partial),
            "not_all_shown",
            "Some of it is too long to show, or isn't text. You approve that part too.",
        ),
        (
            detail.has_written,
            "writes_again",
            "The call had already written when it was held. Repeating it does that again.",
        ),
    ];
    for (_, code, message) in warnings.into_iter().filter(|(is_so, ..)| *is_so) {
        review.warnings.push(Warning { code: code.into(), message: message.into() });
    }
    review
}

/// The flow guard's question in an approval of any kind.
pub fn flow_question_in(approval: &Approval) -> Option<FlowQuestion> {
    let mut detail: Value = serde_json::from_str(&approval.detail).ok()?;
    serde_json::from_value(detail.get_mut("flow")?.take()).ok()
}

pub(super) fn add_flow(review: &mut Review, question: FlowQuestion) {
    let kind = if question.private.is_empty() { "untrusted" } else { "private_data" };
    let message = format!("{}.", question.reason("Its caller has"));
    review.warnings.push(Warning { code: kind.into(), message });
    let private = question.private.iter().map(|source| format!("Private: {source}"));
    let untrusted = question.untrusted.iter().map(|source| format!("From strangers: {source}"));
    let mut lines: Vec<_> = private.chain(untrusted).collect();
    if !question.reads.is_empty() {
        lines.push("\nIts latest uses of them, newest first:".into());
        lines.extend(question.reads);
    }
    review.body.push(code("What its caller has read", lines.join("\n")));
    for destination in &question.destinations {
        review.parties.push(Field::new("Goes to", destination));
    }
    review.to_remember = question.destinations;
}
