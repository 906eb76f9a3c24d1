//! The arguments of the commands that let someone in.

use clap::Subcommand;
use haft_types::Span;

use super::OutputArgs;

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
pub struct TokenArgs {
    #[command(subcommand)]
    pub command: Option<TokenCommand>,
    /// One of the config's [roles.NAME]
    #[arg(long, required = true)]
    pub role: Option<String>,
    /// Who it is for, as the audit log will name them
    #[arg(long, required = true)]
    pub subject: Option<String>,
    /// How long it works, such as 30d for a client that holds a fixed header
    #[arg(long, default_value = "10m")]
    pub ttl: Span,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// List the tokens, without their text
    List,
    /// End a token, or all of a subject's
    Revoke {
        /// An id from `haft token list`, a subject, or the token itself
        which: String,
    },
}

#[derive(Subcommand)]
pub enum ConsoleCommand {
    /// Print a link that signs one person in, once
    Invite(InviteArgs),
    /// List who is invited or signed in
    People,
    /// End a person's links and sessions
    Revoke { name: String },
}

#[derive(clap::Args)]
pub struct InviteArgs {
    /// As the audit log will name them
    pub name: String,
    /// One of the config's [roles.NAME], with `console` rights
    #[arg(long)]
    pub role: String,
    /// How long the link and its session work
    #[arg(long, default_value = "30d")]
    pub ttl: Span,
}

#[derive(clap::Args)]
pub struct FlowArgs {
    #[command(subcommand)]
    pub command: Option<FlowCommand>,
    /// As the server has it, if it has no config
    #[arg(long = "dir", value_name = "PATH[:rw]", global = true)]
    pub dirs: Vec<String>,
    /// The same
    #[arg(long, value_name = "GLOB", global = true)]
    pub allow: Vec<String>,
    /// The same
    #[arg(long, global = true)]
    pub mail: bool,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Subcommand)]
pub enum FlowCommand {
    /// End a caller's marks. Do this only once its conversations have ended
    Reset {
        /// The caller, as the audit log names them
        #[arg(long, default_value = "local")]
        subject: String,
        /// haft, local, or the name of an [auth.issuers.NAME] table
        #[arg(long)]
        issuer: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct UnlockArgs {
    /// Its name, or PLUGIN.tool
    pub tool: String,
    /// The caller, as the audit log names them
    #[arg(long)]
    pub subject: String,
    /// haft, local, or the name of an [auth.issuers.NAME] table
    #[arg(long)]
    pub issuer: Option<String>,
    /// How long
    #[arg(long = "for", default_value = "15m", value_name = "DURATION")]
    pub lasts: Span,
    /// Hide it again now
    #[arg(long, conflicts_with = "lasts")]
    pub end: bool,
    #[command(flatten)]
    pub output: OutputArgs,
}
