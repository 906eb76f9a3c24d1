//! A JavaScript engine with the globals that a script has.

use std::{cell::RefCell, collections::VecDeque, rc::Rc};

use boa_engine::{
    Context, JsError, JsObject, JsResult,
    builtins::promise::{OperationType, Promise, PromiseState},
    context::HostHooks,
    job::{Job, JobExecutor, PromiseJob},
    module::IdleModuleLoader,
    object::builtins::JsPromise,
};
use haft_sdk::Error;

use super::{console, markers, repairs, standard, timers, tools_object};

/// How deep a script's functions may call each other.
pub(super) const MAX_RECURSION: usize = 2000;

thread_local! {
    /// The rejected promises that nothing handles yet.
    static UNHANDLED: RefCell<Vec<JsObject>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn new() -> Result<Context, Error> {
    build().map_err(|error| Error::failed(format!("the JavaScript engine didn't start: {error}.")))
}

fn build() -> JsResult<Context> {
    let mut engine = Context::builder()
        .host_hooks(Rc::new(Rejections))
        .job_executor(Rc::new(Jobs::default()))
        .module_loader(Rc::new(IdleModuleLoader))
        .build()?;
    let limits = engine.runtime_limits_mut();
    limits.set_recursion_limit(MAX_RECURSION);
    // The memory limit bounds it instead. A spread such as `Math.max(...all)` puts each item there.
    limits.set_stack_size_limit(usize::MAX);
    console::install(&mut engine)?;
    timers::install(&mut engine)?;
    tools_object::install(&mut engine)?;
    repairs::install(&mut engine)?;
    markers::install(&mut engine)?;
    standard::install(&mut engine)?;
    Ok(engine)
}

/// The first failure that the script neither awaited nor caught.
pub(super) fn unhandled_rejection() -> Option<JsError> {
    let promise = UNHANDLED.with_borrow(|all| all.first().cloned())?;
    match JsPromise::from_object(promise).ok()?.state() {
        PromiseState::Rejected(reason) => Some(JsError::from_opaque(reason)),
        _ => None,
    }
}

struct Rejections;

impl HostHooks for Rejections {
    fn promise_rejection_tracker(
        &self,
        promise: &JsObject<Promise>,
        operation: OperationType,
        _: &mut Context,
    ) {
        let promise = promise.clone().upcast();
        UNHANDLED.with_borrow_mut(|all| match operation {
            OperationType::Reject => all.push(promise),
            OperationType::Handle => {
                if let Some(at) = all.iter().rposition(|each| *each == promise) {
                    all.remove(at);
                }
            }
        });
    }
}

/// Runs promises' callbacks. The other kinds of job come from modules and shared memory, which a script lacks.
#[derive(Default)]
struct Jobs(RefCell<VecDeque<PromiseJob>>);

impl JobExecutor for Jobs {
    fn enqueue_job(self: Rc<Self>, job: Job, _: &mut Context) {
        if let Job::PromiseJob(job) = job {
            self.0.borrow_mut().push_back(job);
        }
    }

    fn run_jobs(self: Rc<Self>, engine: &mut Context) -> JsResult<()> {
        let next = || self.0.borrow_mut().pop_front();
        while let Some(job) = next() {
            job.call(engine)?;
        }
        Ok(())
    }
}
