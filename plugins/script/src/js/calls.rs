//! The calls that a script makes: those that wait their turn, those under way, and what became of them.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    rc::Rc,
    time::Duration,
};

use boa_engine::{
    Context, JsNativeError, JsResult, JsString, JsValue, builtins::promise::ResolvingFunctions,
    object::builtins::JsPromise,
};
use haft_sdk::{
    Error, Result, fit,
    toolbox::{AT_ONCE, Call, Ended, Toolbox},
};
use serde_json::{Map, Value};

use super::{json, line, tools_object};
use crate::search::Entry;

/// The fields in which results say that they have another page.
const CURSORS: [&str; 6] =
    ["cursor", "next_cursor", "nextCursor", "next_offset", "next_page_token", "nextPageToken"];

/// The arguments that say how many items are wanted, and the most that isn't a page's size.
const COUNTS: [&str; 4] = ["limit", "max_count", "head", "tail"];
const FEW: u64 = 10;

/// For each tool.
const MAX_CAVEATS: usize = 3;
const MAX_APPROVALS_SHOWN: usize = 20;

/// A call whose promise hasn't settled.
struct Pending {
    tool: String,
    /// The script's line that made it.
    line: Option<u32>,
    promise: ResolvingFunctions,
    /// Whether it asks for only the first few of something, so that more is no surprise.
    wants_few: bool,
}

#[derive(Default)]
struct Calls {
    queued: VecDeque<(Pending, Map<String, Value>)>,
    /// By the numbers that the host gave them.
    under_way: HashMap<u32, Pending>,
    /// Each approval that a call waits for, with its tool.
    approvals: BTreeMap<String, String>,
    /// By tool.
    caveats: BTreeMap<String, BTreeSet<String>>,
    /// The cursors that no later call has passed on. Each time that one was given has its tool and field.
    unread: HashMap<Value, Vec<(String, &'static str)>>,
    /// Whether a call was under way when the script had returned.
    has_unawaited: bool,
    has_failure: bool,
    has_written: bool,
}

thread_local! {
    static TOOLBOX: OnceCell<Toolbox<Call>> = const { OnceCell::new() };
    static CALLABLE: OnceCell<Rc<BTreeSet<String>>> = const { OnceCell::new() };
    static CALLS: RefCell<Calls> = RefCell::default();
}

pub(super) fn use_toolbox(toolbox: Toolbox<Call>) {
    TOOLBOX.with(|own| _ = own.set(toolbox));
}

fn with_toolbox<T>(work: impl FnOnce(&Toolbox<Call>) -> T) -> T {
    TOOLBOX.with(|toolbox| work(toolbox.get().expect("it is set before the script starts")))
}

/// The names of the tools that the script may call.
pub(super) fn callable() -> Rc<BTreeSet<String>> {
    let ask = || {
        let all: Vec<Entry> = with_toolbox(Toolbox::available).unwrap_or_default();
        Rc::new(all.into_iter().filter(|tool| tool.callable).map(|tool| tool.name).collect())
    };
    CALLABLE.with(|names| names.get_or_init(ask).clone())
}

pub(super) fn enqueue(
    tool: String,
    arguments: Map<String, Value>,
    engine: &mut Context,
) -> JsPromise {
    let line = line::current(engine);
    let is_few = |count: &Value| count.as_u64().is_some_and(|count| count <= FEW);
    let wants_few = COUNTS.iter().filter_map(|name| arguments.get(*name)).any(is_few);
    let (promise, settlers) = JsPromise::new_pending(engine);
    CALLS.with_borrow_mut(|calls| {
        let passed =
            arguments.iter().filter(|(name, value)| takes_cursor(name) && is_cursor(value));
        for (_, cursor) in passed {
            calls.unread.get_mut(cursor).and_then(Vec::pop);
        }
        calls.queued.push_back((Pending { tool, line, promise: settlers, wants_few }, arguments));
    });
    promise
}

fn takes_cursor(argument: &str) -> bool {
    let argument = argument.to_ascii_lowercase();
    ["cursor", "offset", "token", "after", "page"].iter().any(|word| argument.contains(word))
}

fn is_cursor(value: &Value) -> bool {
    value.is_number() || value.as_str().is_some_and(|text| !text.is_empty())
}

pub(super) fn note_unawaited() {
    CALLS.with_borrow_mut(|calls| calls.has_unawaited = true);
}

pub(super) fn are_pending() -> bool {
    CALLS.with_borrow(|calls| !calls.queued.is_empty() || !calls.under_way.is_empty())
}

/// Starts as many queued calls as may run at once, and settles the first that ends within `wait`.
pub(super) fn advance(wait: Option<Duration>, engine: &mut Context) -> JsResult<()> {
    let next_to_start = || {
        CALLS.with_borrow_mut(|calls| {
            let has_room = calls.under_way.len() < AT_ONCE;
            calls.queued.pop_front_if(|_| has_room)
        })
    };
    while let Some((call, arguments)) = next_to_start() {
        match with_toolbox(|toolbox| toolbox.start(&call.tool, &arguments)) {
            Ok(number) => CALLS.with_borrow_mut(|calls| _ = calls.under_way.insert(number, call)),
            Err(error) => return reject(&call, &error, None, engine),
        }
    }
    // Rounded up, or a timer would be just short of due.
    let wait = wait.map(|wait| wait + Duration::from_micros(999));
    let ended =
        next_end(wait).map_err(|error| JsNativeError::error().with_message(error.message))?;
    let Some((call, ended)) = ended else { return Ok(()) };
    let result = ended
        .outcome
        .map_err(|error| Error { code: error.code, message: error.message })
        .and_then(|json| Ok(serde_json::from_str::<Value>(&json)?));
    match result {
        Ok(result) => {
            if !call.wants_few {
                note_cursor(&call.tool, &result);
            }
            let result = json::to_js(result, engine)?;
            tools_object::mark_as_result(&result, engine)?;
            call.promise.resolve.call(&JsValue::undefined(), &[result], engine).map(drop)
        }
        Err(error) => reject(&call, &error, ended.approval.as_deref(), engine),
    }
}

/// Waits for a call to end, and notes what its caller should hear of it.
fn next_end(wait: Option<Duration>) -> Result<Option<(Pending, Ended)>> {
    let Some(ended) = with_toolbox(|toolbox| toolbox.next(wait))? else { return Ok(None) };
    CALLS.with_borrow_mut(|calls| {
        let Some(call) = calls.under_way.remove(&ended.call) else { return Ok(None) };
        calls.has_written |= ended.wrote;
        if let Some(approval) = &ended.approval {
            calls.approvals.insert(approval.clone(), call.tool.clone());
        }
        for caveat in &ended.caveats {
            let own = calls.caveats.entry(call.tool.clone()).or_default();
            if own.len() <= MAX_CAVEATS {
                own.insert(caveat.clone());
            }
        }
        Ok(Some((call, ended)))
    })
}

fn note_cursor(tool: &str, result: &Value) {
    if let Some(field) = CURSORS.into_iter().find(|field| is_cursor(&result[*field])) {
        CALLS.with_borrow_mut(|calls| {
            calls.unread.entry(result[field].clone()).or_default().push((tool.into(), field));
        });
    }
}

fn reject(
    call: &Pending,
    error: &Error,
    approval: Option<&str>,
    engine: &mut Context,
) -> JsResult<()> {
    CALLS.with_borrow_mut(|calls| calls.has_failure = true);
    let thrown = JsNativeError::error().with_message(error.message.clone()).into_opaque(engine);
    let texts = [
        ("name", Some("ToolError")),
        ("code", Some(&*error.code)),
        ("tool", Some(&*call.tool)),
        ("approval", approval),
    ];
    for (field, text) in texts {
        if let Some(text) = text {
            thrown.create_data_property(JsString::from(field), JsString::from(text), engine)?;
        }
    }
    if let Some(line) = call.line {
        thrown.create_data_property(JsString::from("line"), line, engine)?;
    }
    call.promise.reject.call(&JsValue::undefined(), &[thrown.into()], engine).map(drop)
}

/// After a failure: starts no more calls, and waits for those under way.
pub(super) fn wind_down() -> Result<()> {
    while next_end(None)?.is_some() {}
    Ok(())
}

/// Names the calls that wait for a person, apart from any that `said` names already.
pub(super) fn approvals(said: &str) -> Option<String> {
    CALLS.with_borrow(|calls| {
        let unsaid = calls.approvals.iter().filter(|(id, _)| !said.contains(*id));
        let mut each: Vec<_> =
            unsaid.map(|(id, tool)| format!("{tool} (`haft approve {id}`)")).collect();
        if each.len() > MAX_APPROVALS_SHOWN {
            let more = each.split_off(MAX_APPROVALS_SHOWN).len();
            each.push(format!("and {more} more, which `haft approve` lists"));
        }
        (!each.is_empty()).then(|| format!("Waiting for a person: {}.", each.join(", ")))
    })
}

/// What the tools said was doubtful about their data, and the pages that were left unread.
pub(super) fn caveats() -> Vec<String> {
    CALLS.with_borrow(|calls| {
        let mut counts = BTreeMap::new();
        for given in calls.unread.values().flatten() {
            *counts.entry(given).or_insert(0_usize) += 1;
        }
        let unread = counts.into_iter().map(|((tool, field), count)| {
            format!(
                "{} of {tool} had another page, which the script didn't fetch with `{field}`.",
                fit::count(count, "result", "results")
            )
        });
        let said = calls.caveats.iter().map(|(tool, caveats)| {
            let shown: Vec<_> = caveats.iter().take(MAX_CAVEATS).map(String::as_str).collect();
            let more = if caveats.len() > MAX_CAVEATS { " There is more like this." } else { "" };
            format!("{tool}: {}{more}", shown.join(" "))
        });
        unread.chain(said).collect()
    })
}

/// For a script that has returned. If it caught a failure, its caller may need to know what was done.
pub(super) fn notes() -> Result<Vec<String>> {
    let mut notes: Vec<_> = approvals("").into_iter().collect();
    if CALLS.with_borrow(|calls| calls.has_unawaited) {
        notes.push("It returned before some calls had ended, so its value may lack their results. Use `await`.".into());
    }
    if CALLS.with_borrow(|calls| calls.has_failure && calls.has_written) {
        notes.push(format!("Not every call succeeded. {}", with_toolbox(Toolbox::writes)?));
    }
    Ok(notes)
}
