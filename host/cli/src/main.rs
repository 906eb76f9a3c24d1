//! The `haft` command.
//!
//! `args` is the command line and `config` is `haft.toml`. `host` wires the two to the other
//! crates, and each file in `commands` is one command.

mod args;
mod builtin;
mod clients;
mod commands;
mod config;
mod failure;
mod host;
mod logging;
mod print;
mod reload;
mod signals;
mod state;

use std::process::ExitCode;

use args::{Args, Command};
use clap::Parser;
use failure::Failure;

/// A call makes a few hundred small allocations, a tenth of its time with the system allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let args = Args::parse();
    // Busy guests get threads of their own, so only HTTP and triggers have work for more than one event loop.
    let mut runtime = match &args.command {
        Command::Serve { http: Some(_), .. } | Command::Serve { triggers: true, .. } => {
            tokio::runtime::Builder::new_multi_thread()
        }
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let result = runtime.enable_all().build().map_err(Failure::failed).and_then(|runtime| {
        let result = runtime.block_on(commands::run(args));
        // A read of stdin, or a call stuck on a dead mount, would hold up an orderly shutdown.
        runtime.shutdown_background();
        result
    });
    result.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
