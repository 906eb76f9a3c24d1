//! `haft:plugin/container` for guests.

use std::sync::Arc;

use haft_sandbox::{
    Action, Answer, CallState, CommandEnd, Destination, Effect, Held, Passage, SlotAccess, links,
};
use haft_types::{
    Caller, Span, ToolError, json,
    text::{clip, suggest},
};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::container as wit;
use crate::{
    grant::ContainerGrant,
    job::{Order, Report},
    mounts::Access,
    probe::probe,
    profile::Network,
    spool::Output,
};

const MAX_WORDS: usize = 1024;
const MAX_ARGV_BYTES: usize = 128 << 10;
const MAX_STDIN_BYTES: usize = 16 << 20;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/container@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/container.container": super::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub type Handle = haft_sandbox::Handle<Commands>;

/// A grant's commands and containers, as one caller has them.
pub struct Commands {
    grant: Arc<ContainerGrant>,
    caller: Arc<Caller>,
}

impl Commands {
    fn order(
        &self,
        argv: Vec<String>,
        stdin: Option<Vec<u8>>,
        access: Access,
        timeout: Span,
    ) -> Order {
        Order { profile: self.grant.profile.clone(), argv, stdin, access, timeout, is_probe: false }
    }

    fn command(&self, slot: &SlotAccess, name: &str, parameters: &str) -> Result<Order, ToolError> {
        let command = self
            .grant
            .commands()
            .find(|command| command.name == name && slot.items.contains(&command.name));
        let command = command.ok_or_else(|| {
            ToolError::denied(format!(
                "this tool may not run the command `{}`. It must both declare it and be granted \
                 it.",
                clip(name, 80)
            ))
        })?;
        let parameters: Option<json::Object> = json::check_shape(parameters.as_bytes())
            .ok()
            .and_then(|()| serde_json::from_str(parameters).ok());
        let argv = command.argv(
            &parameters
                .ok_or_else(|| ToolError::invalid("the parameters must be a JSON object."))?,
            &*self.grant.profile,
        )?;
        let access = Access::new(command.writable, command.scratch);
        Ok(self.order(argv, None, access, self.grant.profile.timeout(command)))
    }

    fn program(&self, argv: Vec<String>, stdin: Option<Vec<u8>>) -> Result<Order, ToolError> {
        let program = argv.first().map_or("", String::as_str);
        let granted = &self.grant.programs;
        if !granted.iter().any(|known| known == program) {
            return Err(ToolError::denied(format!(
                "`{}` is not a granted program. {}",
                clip(program, 80),
                suggest(program, granted.iter().map(String::as_str))
            )));
        }
        if argv.len() > MAX_WORDS
            || argv.iter().map(String::len).sum::<usize>() > MAX_ARGV_BYTES
            || argv.iter().any(|word| word.contains('\0'))
        {
            return Err(ToolError::invalid(format!(
                "`argv` may have {MAX_WORDS} words and 128KiB, and no NUL. Pass long text as \
                 `stdin`."
            )));
        }
        if stdin.as_ref().is_some_and(|stdin| stdin.len() > MAX_STDIN_BYTES) {
            return Err(ToolError::invalid(
                "`stdin` is larger than 16MiB. Pass a file's path instead.",
            ));
        }
        Ok(self.order(
            argv,
            stdin,
            Access::new(self.grant.writable_programs, false),
            self.grant.profile.options.limits.timeout,
        ))
    }

    /// Whether a command could reach any server. On an internal network it reaches only what the operator put there.
    async fn has_open_network(&self) -> Result<bool, ToolError> {
        let network = &self.grant.profile.options.network;
        if !network.is_on() {
            return Ok(self.grant.profile.options.hosts.is_open());
        }
        let Network::Named(name) = network else { return Ok(true) };
        let engine = self.grant.runner.engine().await?;
        if !engine.seals_internal_networks {
            return Ok(true);
        }
        let found = engine.docker.inspect_network(name, None).await;
        Ok(!found.is_ok_and(|found| found.internal == Some(true)))
    }

    async fn launch(&self, order: Order, started: Option<String>) -> Result<Report, ToolError> {
        let runner = &self.grant.runner;
        let profile = &self.grant.profile;
        let started = started
            .map(|id| runner.started_for(&id, &self.caller, profile, order.access))
            .transpose()?;
        runner
            .launch(order, Some(self.caller.clone()), started)?
            .wait(profile.wait(runner.setup.patient))
            .await
    }

    async fn follow(&self, id: &str, wait: bool) -> Result<Report, ToolError> {
        let runner = &self.grant.runner;
        let profile = &self.grant.profile;
        match runner.running_job(id, &self.caller, profile) {
            Some(job) if wait => job.wait(profile.wait(runner.setup.patient)).await,
            Some(job) => job.report(),
            None => runner.finished_job(id, &self.caller, profile).await,
        }
    }

    async fn start(&self, writable: bool) -> Result<String, ToolError> {
        if writable && !self.grant.uses_writable_mounts() {
            return Err(ToolError::denied(
                "no granted command uses writable mounts. Start it without `writable`.",
            ));
        }
        if self.grant.runner.setup.patient {
            return Err(ToolError::unavailable(
                "a started container ends with Haft, so `haft call` has no use for one. Use an \
                 MCP client.",
            ));
        }
        let access = Access::new(writable, self.grant.commands().any(|command| command.scratch));
        self.grant.runner.start(&self.grant.profile, &self.caller, access).await
    }

    async fn stop(&self, id: &str) -> Result<(), ToolError> {
        let runner = &self.grant.runner;
        let profile = &self.grant.profile;
        if let Some(started) = runner.find_started(id, &self.caller, profile) {
            started.destroy("it was stopped").await;
            return Ok(());
        }
        runner.running_job(id, &self.caller, profile).inspect(|job| job.kill.cancel());
        self.follow(id, true).await.map(drop).map_err(|_| {
            ToolError::not_found(format!(
                "you have no container or command `{}` here. Check the id. One that another \
                 replica started can be stopped only there.",
                clip(id, 64)
            ))
        })
    }
}

/// Runs a command, which is a write if it can change the mounts or reach a network.
async fn launch(
    held: &Held<Commands>,
    order: Order,
    started: Option<String>,
) -> Result<wit::Report, ToolError> {
    let profile = &order.profile;
    let writes = order.access == Access::Writable || profile.is_online();
    let mut destination = Destination::default();
    if held.has_open_network().await? {
        destination.unnamed.push(format!("any server, from the container `{}`", profile.name));
    }
    if held.permit().send(&destination, || effect(&order).writing(writes)).await?
        == Passage::Pretend
    {
        return Ok(convert(Report { exit_code: Some(0), ..Report::default() }));
    }
    let gate = held.permit().gate();
    if profile.is_online() && gate.wants_links() {
        let stdin = String::from_utf8_lossy(order.stdin.as_deref().unwrap_or_default());
        gate.note_mentions(links::servers_in(&format!("{} {stdin}", order.argv.join(" ")))).await?;
    }
    if writes {
        held.permit().begin_write()?;
    }
    held.launch(order, started).await.map(|report| hand_over(held, report))
}

fn effect(order: &Order) -> Effect {
    let profile = &order.profile;
    let changes = if order.access == Access::Writable { ", which may change files" } else { "" };
    let network = if profile.is_online() { ", with a network" } else { "" };
    let title = format!("Run a command in the container `{}`{network}{changes}", profile.name);
    // As JSON, so that each word's ends can be seen.
    let mut text = serde_json::json!(order.argv).to_string();
    let stdin = order.stdin.as_deref().unwrap_or_default();
    if !stdin.is_empty() {
        text += &format!("\n\nIts input:\n{}", String::from_utf8_lossy(stdin));
    }
    Effect::new(&title, &text).bound_to(stdin)
}

async fn follow(handle: Handle, id: &str, wait: bool) -> Answer<wit::Report> {
    let action = Action::read("follow", id);
    handle
        .act_async(action, async |held| {
            held.follow(id, wait).await.map(|report| hand_over(&held, report))
        })
        .await
}

/// Puts how a command ended, and the hosts that it was refused, into the call's record.
fn hand_over(held: &Held<Commands>, report: Report) -> wit::Report {
    for refusal in &report.refusals {
        refusal.record(held.permit(), &held.slot().name);
    }
    held.permit().note_command(CommandEnd {
        failed: !report.running && (report.exit_code != Some(0) || report.timed_out),
        log: report.id.clone(),
        exit_code: report.exit_code,
        running: report.running,
        timed_out: report.timed_out,
        oom_killed: report.oom_killed,
    });
    if let Some(code) = report.exit_code {
        held.permit().with_span(|span| span.set("process.exit.code", code));
    }
    convert(report)
}

fn convert(report: Report) -> wit::Report {
    let output = |Output { bytes, head, omitted, tail }| wit::Output { bytes, head, omitted, tail };
    let Report {
        id,
        running,
        exit_code,
        timed_out,
        oom_killed,
        duration_ms,
        cwd,
        image,
        notes,
        stdout,
        stderr,
        refusals: _,
    } = report;
    wit::Report {
        id,
        running,
        exit_code,
        timed_out,
        oom_killed,
        duration_ms,
        cwd,
        image,
        notes,
        stdout: output(stdout),
        stderr: output(stderr),
    }
}

impl wit::Host for CallState {}

impl wit::HostContainer for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot(&slot, "", |opening| {
            Ok(Commands { grant: opening.bind(0), caller: opening.state.caller.clone() })
        })
        .await
    }

    async fn run(
        &mut self,
        handle: Resource<Handle>,
        command: String,
        parameters: String,
        started: Option<String>,
    ) -> Answer<wit::Report> {
        let run = async |held: Held<Commands>| {
            let order = held.command(held.slot(), &command, &parameters)?;
            held.permit().set_target(&order.argv.join(" "));
            launch(&held, order, started).await
        };
        self.handle(&handle)?.act_async(Action::read("run", &command).previewed(), run).await
    }

    async fn run_program(
        &mut self,
        handle: Resource<Handle>,
        argv: Vec<String>,
        stdin: Option<Vec<u8>>,
        started: Option<String>,
    ) -> Answer<wit::Report> {
        let target = argv.join(" ");
        let run =
            async |held: Held<Commands>| launch(&held, held.program(argv, stdin)?, started).await;
        self.handle(&handle)?.act_async(Action::read("programs", &target).previewed(), run).await
    }

    async fn wait(&mut self, handle: Resource<Handle>, id: String) -> Answer<wit::Report> {
        follow(self.handle(&handle)?, &id, true).await
    }

    async fn look(&mut self, handle: Resource<Handle>, id: String) -> Answer<wit::Report> {
        follow(self.handle(&handle)?, &id, false).await
    }

    async fn start(&mut self, handle: Resource<Handle>, writable: bool) -> Answer<String> {
        let action = Action::write("start", if writable { "writable" } else { "read-only" });
        self.handle(&handle)?.act_async(action, async |held| held.start(writable).await).await
    }

    async fn stop(&mut self, handle: Resource<Handle>, id: String) -> Answer<()> {
        let target = format!("stop {id}");
        let action = Action::write("start", &target);
        self.handle(&handle)?.act_async(action, async |held| held.stop(&id).await).await
    }

    async fn probe(&mut self, handle: Resource<Handle>) -> Answer<String> {
        self.handle(&handle)?
            .act_async(Action::read("probe", "workdir"), async |held| {
                let probe = probe(&held.grant.runner, &held.grant.profile).await?;
                serde_json::to_string(&probe).map_err(|error| ToolError::failed(error.to_string()))
            })
            .await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
