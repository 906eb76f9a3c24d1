//! One file for each command.

mod audit;
mod call;
mod check;
mod demo;
mod init;
mod serve;
mod tools;
mod trace;

use haft_types::Caller;

use crate::{
    args::{Args, AuditCommand, Command, ToolArgs},
    config::Config,
    failure::Result,
    logging,
};

pub async fn run(args: Args) -> Result {
    let config = |tools: Option<&ToolArgs>| -> Result<Config> {
        let config = Config::load(args.config.as_deref(), tools)?;
        logging::start(args.debug || config.options.debug);
        Ok(config)
    };
    let caller = |tools: &ToolArgs| Caller::local(tools.role.clone());
    match &args.command {
        Command::Serve { http, tools } => {
            serve::run(&config(Some(tools))?, caller(tools), http.as_deref()).await
        }
        Command::Init => init::run(args.config.as_deref()),
        Command::Check { tools, rebuild, output } => {
            check::run(&config(Some(tools))?, tools.role.as_deref(), *rebuild, output.json).await
        }
        Command::Tools { tools, output } => {
            tools::run(&config(Some(tools))?, &caller(tools), output.json).await
        }
        Command::Call { tool, arguments, tools, output } => {
            call::run(
                &config(Some(tools))?,
                &caller(tools).into(),
                tool,
                arguments.as_deref(),
                output.json,
            )
            .await
        }
        Command::Audit { command: None, limit, output } => {
            audit::list(&config(None)?, *limit, output.json).await
        }
        Command::Audit { command: Some(AuditCommand::Verify), output, .. } => {
            audit::verify(&config(None)?, output.json).await
        }
        Command::Trace { id, output } => trace::run(&config(None)?, id, output.json).await,
        Command::Demo => demo::run().await,
    }
}
