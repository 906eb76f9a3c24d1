//! Notes that an agent keeps from one conversation to the next.

mod notes;
mod search;

use haft_sdk::{Error, ReadWrite, Result, Settings, Slot, context, fit, keyvalue::KeyValue, tool};
use notes::{Lifetimes, Note, Notes, now};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

haft_sdk::plugin! {
    name: "memory",
    slots: [Slot::new("store", "Where each caller's notes are kept.")],
    tools: [remember, recall, forget],
}

fn given(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

#[derive(Deserialize, JsonSchema)]
struct Remember {
    /// One fact, in words that will make sense later.
    #[schemars(length(min = 1, max = 4000))]
    text: String,
    /// More words to find it by.
    #[serde(default)]
    #[schemars(length(max = 10), inner(length(max = 50)))]
    tags: Vec<String>,
    /// A name for a task. The note is then recalled only for it, and ends with it.
    #[schemars(length(max = 100))]
    task: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Remembered {
    summary: String,
    id: String,
}

/// Keep a note for later conversations: a preference, a decision, or something that was hard to
/// find out. Only you can recall it. To correct one, forget it and remember the new one. The same
/// text twice is one note.
#[tool]
fn remember(
    store: KeyValue<ReadWrite>,
    settings: Settings<Lifetimes>,
    args: Remember,
) -> Result<Remembered> {
    let text = given(Some(args.text))
        .ok_or_else(|| Error::invalid_arguments("`text` is blank. Say what to remember."))?;
    let note = Note::new(text, given(args.task));
    let mut was_known = false;
    Notes::new(&store, &settings).change(&note.id, |old| {
        was_known = old.is_some();
        let mut note = Note { last_used: now(), ..old.unwrap_or_else(|| note.clone()) };
        note.tags.extend(args.tags.iter().cloned());
        Some(note)
    })?;
    Ok(Remembered {
        summary: if was_known { "That was already remembered." } else { "Remembered." }.into(),
        id: note.id,
    })
}

#[derive(Deserialize, JsonSchema)]
struct Recall {
    /// Words to look for. Without them, the most used notes come first.
    #[schemars(length(max = 1000))]
    query: Option<String>,
    /// Also look among this task's notes.
    task: Option<String>,
    /// Also look among notes archived for lack of use.
    #[serde(default)]
    archived: bool,
    /// Default 10.
    #[schemars(range(min = 1, max = 50))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Recalled {
    summary: String,
    notes: Vec<Shown>,
}

#[derive(Serialize, JsonSchema)]
struct Shown {
    id: String,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    task: Option<String>,
    /// How often a query has found it.
    uses: u64,
    days_old: u64,
}

/// Find notes that you kept with remember, best match first. They may be out of date. Being found
/// keeps a note from being archived. If there are none, try other words, or no query.
#[tool(fuel = 100_000_000_000)]
fn recall(
    store: KeyValue<ReadWrite>,
    settings: Settings<Lifetimes>,
    args: Recall,
) -> Result<Recalled> {
    let notes = Notes::new(&store, &settings);
    let query = given(args.query);
    let task = given(args.task);
    let visible = notes.all()?.into_iter().filter(|note| note.task.is_none() || note.task == task);
    let ranked = search::rank(visible.collect(), query.as_deref());
    let asked_at = now();
    let (found, archived): (Vec<_>, Vec<_>) =
        ranked.into_iter().partition(|note| args.archived || !notes.is_archived(note, asked_at));

    let total = found.len();
    // A script that asks for no particular notes is given all, as it reads no summary.
    let usual = if context::is_for_script() && query.is_none() { total } else { 10 };
    let shown = found.into_iter().take(args.limit.unwrap_or(usual)).map(|note| Shown {
        id: note.id,
        text: note.text,
        tags: note.tags.into_iter().collect(),
        task: note.task,
        uses: note.uses + u64::from(query.is_some()),
        days_old: now().saturating_sub(note.created) / 86_400_000,
    });
    let mut shown: Vec<_> = shown.collect();
    shown.truncate(fit::items(&shown, context::result_budget().saturating_sub(200)));
    // Looking through them all is no sign that any was wanted.
    for note in shown.iter().filter(|_| query.is_some()) {
        notes.change(&note.id, |old| {
            old.map(|old| Note { uses: old.uses + 1, last_used: now(), ..old })
        })?;
    }
    let mut summary = format!("{} of {}.", shown.len(), fit::count(total, "note", "notes"));
    if !archived.is_empty() {
        summary += &format!(
            " {} archived: pass archived = true to see them.",
            fit::count(archived.len(), "more is", "more are")
        );
    }
    Ok(Recalled { summary, notes: shown })
}

#[derive(Deserialize, JsonSchema)]
struct Forget {
    #[schemars(length(max = 100))]
    id: Option<String>,
    task: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Forgotten {
    summary: String,
    forgotten: usize,
}

/// Delete one note for good, by `id`, or all of a `task`'s notes. Do that when the task is done.
#[tool]
fn forget(
    store: KeyValue<ReadWrite>,
    settings: Settings<Lifetimes>,
    args: Forget,
) -> Result<Forgotten> {
    let forgotten = match (given(args.id), given(args.task)) {
        (Some(id), None) if store.delete(&id)? => 1,
        (Some(id), None) => {
            return Err(Error::not_found(format!(
                "you have no note `{id}`. Find its id with recall."
            )));
        }
        (None, Some(task)) => {
            let its = Notes::new(&store, &settings)
                .all()?
                .into_iter()
                .filter(|note| note.task.as_ref() == Some(&task));
            its.map(|note| store.delete(&note.id).map(usize::from)).sum::<Result<_>>()?
        }
        _ => return Err(Error::invalid_arguments("give either `id` or `task`.")),
    };
    Ok(Forgotten {
        summary: format!("Forgot {}.", fit::count(forgotten, "note", "notes")),
        forgotten,
    })
}
