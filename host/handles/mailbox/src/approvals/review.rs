//! A queued draft, as a person sees and edits it.

use haft_sandbox::review::{
    Block, Context, ContextEntry, ContextReader, Download, Edit, Editor, Excerpt, Field, Format,
    Input, Review, Warning, Wording,
};
use haft_types::{ByteSize, json::Object};
use serde_json::{Value, json};

use super::detail::Detail;

pub(super) const WORDING: Wording = Wording {
    label: "mail",
    noun: "draft",
    plural: "drafts of mail",
    heading: "The exact message",
    button: "Approve and send",
    question: "Send it?",
    done: "sent",
};

const EXTERNAL: &str = "external";

pub(super) fn review(draft: Detail, title: String) -> Review {
    let mut review = Review::new(&WORDING, title);
    if !draft.external.is_empty() {
        review.tags.push(EXTERNAL);
    }
    review.parties.push(Field::new("From", &draft.from));
    for (label, _, addresses) in draft.recipients() {
        for address in addresses {
            let tag = draft.external.contains(address).then_some(EXTERNAL);
            review.parties.push(Field { tag, ..Field::new(label, address) });
        }
    }
    review.fields.push(Field::new("Subject", &draft.subject));
    for file in &draft.attachments {
        let value = format!("{} ({}, {})", file.name, file.media_type, ByteSize(file.size));
        review.fields.push(Field::new("Attached", value));
    }
    review.context = Some(thread(&draft));
    review.editor = Some(editor(&draft));
    review.download =
        Some(Download { name: "message.eml", label: "Download it, with its attachments" });
    review.body.push(Block { title: "Text".into(), format: Format::Prose, text: draft.text });
    if let Some(text) = draft.html {
        let title = "HTML, which most recipients see in place of the text".into();
        let note = "Most recipients see this HTML in place of the text.";
        review.body.push(Block { title, format: Format::Html { note }, text });
    }
    review.evidence = Some(Block {
        title: "The agent's evidence, which is not sent".into(),
        format: Format::Prose,
        text: draft.evidence,
    });
    for warning in draft.warnings {
        review.warnings.push(Warning { code: warning.code, message: warning.message });
    }
    review
}

fn thread(draft: &Detail) -> Context {
    let entries = draft.thread.iter().map(|message| ContextEntry {
        id: message.id.clone(),
        author: message.from.clone(),
        title: message.subject.clone(),
        time: message.date.clone(),
        mark: (draft.replies_to.as_ref() == Some(&message.id)).then_some("answered here"),
    });
    let forwarding =
        draft.forwards.as_ref().map(|_| "This forwards a message, which stands below its text.");
    let reader = draft.replies_to.as_deref().map(|id| ContextReader {
        tool: "get_thread",
        arguments: Object::from_iter([("id".into(), id.into())]),
        parse: |page| each(&page["messages"]).map(excerpt).collect(),
        note: forwarding.unwrap_or(
            "Haft read the senders and subjects itself. The text is as the mail plugin reads it.",
        ),
    });
    let note = forwarding.unwrap_or(match reader {
        Some(_) => "The messages' text couldn't be read.",
        None => "This starts a new conversation.",
    });
    Context { title: "The thread", entries: entries.collect(), note, reader }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Reads one message of `get_thread`'s result.
fn excerpt(message: &Value) -> Excerpt {
    let field = |key: &str| message[key].as_str().filter(|text| !text.is_empty());
    let mut notes = Vec::new();
    if let Some(name) = field("from_name") {
        notes.push(format!("Display name: {name}"));
    }
    let reply_to: Vec<_> = each(&message["reply_to"]).filter_map(Value::as_str).collect();
    if !reply_to.is_empty() {
        notes.push(format!("Reply-To: {}", reply_to.join(", ")));
    }
    let files: Vec<_> =
        each(&message["attachments"]).filter_map(|file| file["name"].as_str()).collect();
    if !files.is_empty() {
        notes.push(format!("Attached, and not shown here: {}", files.join(", ")));
    }
    notes.extend(field("note").map(String::from));
    let texts: Vec<_> = ["text", "signature"].into_iter().filter_map(field).collect();
    Excerpt { id: field("id").unwrap_or_default().into(), text: texts.join("\n\n"), notes }
}

fn editor(draft: &Detail) -> Editor {
    let line =
        |label, key, value| Input { key, label, value, is_required: true, is_multiline: false };
    let mut inputs = Vec::new();
    for (label, key, addresses) in draft.recipients() {
        inputs.push(Input { is_required: key == "to", ..line(label, key, addresses.join(", ")) });
    }
    inputs.push(line("Subject", "subject", draft.subject.clone()));
    inputs.push(Input { is_multiline: true, ..line("Text", "text", draft.text.clone()) });
    let mut note = String::from(
        "This makes a new draft with the same attachments, which is checked again and waits for \
         approval.",
    );
    if draft.html.is_some() {
        note += " If you change the text, the HTML is dropped, and it goes as plain text.";
    }
    Editor { inputs, note, button: "Save as a new draft" }
}

/// Turns what was typed into the editor into a request for a draft.
pub(super) fn request(edit: &Edit) -> Value {
    let typed = |key: &str| edit.get(key).map_or("", String::as_str);
    let mut request = json!({ "subject": typed("subject"), "text": typed("text") });
    for key in ["to", "cc", "bcc"] {
        // What is in quotes is a name, which may have a comma.
        let unquoted: String = typed(key).split('"').step_by(2).collect();
        let addresses = unquoted.split([',', ';', '，', '；']).map(str::trim);
        request[key] = addresses.filter(|address| !address.is_empty()).collect();
    }
    request
}
