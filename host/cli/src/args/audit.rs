//! The arguments of `haft audit`.

use clap::Subcommand;

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Check every hash chain, and print the latest heads
    Verify,
    /// Show which tools are used, and which arguments callers get wrong
    Stats,
}

#[derive(clap::Args, Default, PartialEq)]
pub struct FilterArgs {
    /// Only this caller's
    #[arg(long, global = true, value_name = "SUBJECT")]
    pub caller: Option<String>,
    /// Only this role's
    #[arg(long, global = true)]
    pub role: Option<String>,
    /// Only this tool's, as PLUGIN.tool or PLUGIN_tool, or all of one PLUGIN's. A * is any text
    #[arg(long, global = true)]
    pub tool: Option<String>,
    /// ok, an error code, `error` for any code, `command_failed`, or `started` for writes that have no outcome
    #[arg(long, global = true)]
    pub outcome: Option<String>,
    /// How long ago, such as 2h, or a date or a time
    #[arg(long, global = true, value_name = "TIME")]
    pub since: Option<String>,
    /// The same. It is left out, unless it is the same date as --since
    #[arg(long, global = true, value_name = "TIME")]
    pub until: Option<String>,
}
