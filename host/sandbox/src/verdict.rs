//! Turns the way a guest was stopped into the error that the caller sees.

use haft_types::{Code, Limits, ToolError, text};
use wasmtime::{Trap, component::ResourceTableError};

use crate::{Stop, memory::Shortage, meter::MemoryExceeded, printed::PrintedTooMuch};

const ASK_FOR_LESS: &str = "Ask for less at once, or have the operator raise";

pub(crate) fn stopped(stop: &Stop, limits: &Limits) -> ToolError {
    if stop.has_lost_turn() {
        return ToolError::new(
            Code::Cancelled,
            "the call lost its turn and was stopped, as Haft was suspended or couldn't reach its \
             state. Call again if you still need it.",
        );
    }
    if stop.is_cancelled() {
        return ToolError::new(
            Code::Cancelled,
            "the call was cancelled before it finished. Call again if you still need it.",
        );
    }
    let limit = limits.timeout;
    ToolError::new(
        Code::Timeout,
        format!(
            "the tool was stopped at its time limit of {limit}. {ASK_FOR_LESS} `limits.timeout`."
        ),
    )
}

pub(crate) fn short_of_memory(shortage: &Shortage) -> ToolError {
    match shortage {
        Shortage::Beyond(total) => ToolError::new(
            Code::OutOfMemory,
            format!(
                "the tool needed more than the {total} of memory that all calls may have \
                 together. {ASK_FOR_LESS} `memory`."
            ),
        ),
        Shortage::Reserved(total) => ToolError::new(
            Code::OutOfMemory,
            format!(
                "the tool needed too much of the {total} of memory that all calls may have \
                 together, as a part is kept for the tools that it calls. {ASK_FOR_LESS} `memory`."
            ),
        ),
        Shortage::Taken(total) => ToolError::unavailable(format!(
            "the tool was stopped for lack of memory, as other calls hold the {total} that all \
             may have together. Try again when fewer are running, or have the operator raise \
             `memory`."
        )),
    }
}

pub(crate) fn too_much_output(did: &str, limits: &Limits) -> ToolError {
    ToolError::failed(format!(
        "the tool {did} more than its limit of {}. {ASK_FOR_LESS} `limits.output`.",
        limits.output
    ))
}

pub(crate) fn crashed(how: &str) -> ToolError {
    ToolError::new(
        Code::Crashed,
        format!(
            "the tool {how}. This is a fault in its plugin: try other arguments or another tool. \
             The operator can see what it printed with `haft trace`."
        ),
    )
}

pub(crate) fn trapped(error: &wasmtime::Error, limits: &Limits) -> ToolError {
    if let Some(shortage) = error.downcast_ref() {
        return short_of_memory(shortage);
    }
    let cause = error.root_cause().to_string();
    // wasmtime has no public types for its handle and host-call limits.
    let handles = matches!(error.downcast_ref(), Some(ResourceTableError::Full))
        || cause.contains("handle limit exceeded");
    let copied = cause.contains("fuel allocated for hostcalls");
    let out_of_memory = |message| ToolError::new(Code::OutOfMemory, message);
    match error.downcast_ref() {
        Some(Trap::OutOfFuel) => ToolError::new(
            Code::OutOfFuel,
            format!(
                "the tool used all of its {} units of fuel. {ASK_FOR_LESS} `limits.fuel`.",
                limits.fuel
            ),
        ),
        Some(Trap::StackOverflow) => ToolError::new(
            Code::Crashed,
            format!(
                "the tool overflowed its stack of {}. Try less deeply nested input, or have the \
                 operator raise `limits.stack`.",
                limits.stack
            ),
        ),
        Some(Trap::UnreachableCodeReached) => crashed("panicked"),
        Some(Trap::MemoryOutOfBounds) => {
            crashed("reached outside its memory, as when it overflows its own stack")
        }
        _ if error.is::<MemoryExceeded>() => out_of_memory(format!(
            "the tool needed more than its {} of memory. {ASK_FOR_LESS} `limits.memory`.",
            limits.memory
        )),
        _ if handles => out_of_memory(format!(
            "the tool held more than its {} handles at once. {ASK_FOR_LESS} `limits.handles`.",
            limits.handles
        )),
        _ if error.is::<PrintedTooMuch>() => too_much_output("printed", limits),
        _ if copied => {
            let output = limits.output.max(crate::program::HOSTCALL_BYTES);
            too_much_output("handed the host", &Limits { output, ..*limits })
        }
        _ if error.is::<wasmtime_wasi::I32Exit>() => crashed("exited without a result"),
        _ => crashed(&format!("trapped ({})", text::clip(&cause, 200))),
    }
}
