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
        // Beside a draft that waits, that code would read as if it had been sent.
        let code = warning.code.replace("sent_unchecked", "sent_folder_unchecked");
        review.warnings.push(Warning { code, message: warning.message });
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
    let about = draft.replies_to.as_deref().or(draft.forwards.as_deref());
    let reader = about.map(|id| ContextReader {
        tool: "get_thread",
        arguments: Object::from_iter([("id".into(), id.into())]),
        parse: |page| each(&page["messages"]).map(excerpt).collect(),
        whole_tool: "get_message",
        parse_whole: |page| [text_of(page), page["quoted"].as_str().unwrap_or_default().into()],
        note: match draft.forwards {
            Some(_) => "The draft forwards one of these, which stands below its own text.",
            None => "The text is as the mail plugin reads it.",
        },
    });
    let note = match about {
        Some(_) => "The messages' text couldn't be read.",
        None => "This starts a new conversation.",
    };
    let mark_of_others = draft.replies_to.as_ref().map(|_| "came after the draft");
    Context { title: "The thread", entries: entries.collect(), note, reader, mark_of_others }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_of(message: &Value) -> String {
    let mut text = message["text"].as_str().unwrap_or_default().to_owned();
    if let Some(signature) = message["signature"].as_str() {
        text += &format!("\n\n{signature}");
    }
    text
}

/// Reads one message of `get_thread`'s result.
fn excerpt(message: &Value) -> Excerpt {
    let field = |key: &str| message[key].as_str().unwrap_or_default().to_owned();
    let joined = |list: &Value| each(list).filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
    let mut fields = vec![Field::new("Name", field("from_name"))];
    for (name, key) in [("To", "to"), ("Cc", "cc"), ("Reply-To", "reply_to")] {
        fields.push(Field::new(name, joined(&message[key])));
    }
    for file in each(&message["attachments"]) {
        let name = file["name"].as_str().filter(|name| !name.is_empty()).unwrap_or("(no name)");
        let shown = match joined(&file["contains"]) {
            none if none.is_empty() => name.into(),
            inner => format!("{name}, which has {inner}"),
        };
        fields.push(Field::new("Attached", shown));
    }
    fields.retain(|field| !field.value.is_empty());
    // The plugin points an agent to `get_message` for all that it left out.
    let note = field("note");
    let sentences = note.split_inclusive(". ").filter(|sentence| !sentence.contains("get_message"));
    let rest = sentences.collect::<String>();
    Excerpt {
        entry: ContextEntry {
            id: field("id"),
            author: field("from"),
            title: field("subject"),
            time: field("date"),
            mark: None,
        },
        fields,
        text: text_of(message),
        quoted: String::new(),
        is_cut: rest.len() < note.len(),
        notes: Vec::from_iter((!rest.is_empty()).then(|| rest.trim().into())),
    }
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
