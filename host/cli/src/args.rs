//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand, builder::FalseyValueParser};

/// An MCP server that runs every tool in its own sandbox, holding only what you grant it.
#[derive(Parser)]
#[command(version, after_help = "Start with `haft demo`, or `haft serve --dir ./project:rw`.")]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,

    /// The config file [default: haft.toml, unless --dir is given]
    #[arg(long, short, global = true, env = "HAFT_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Log every protocol message to stderr, with its arguments and results
    #[arg(long, global = true, env = "HAFT_DEBUG", value_parser = FalseyValueParser::new())]
    pub debug: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve tools over MCP, on stdio unless --http is given
    Serve {
        /// Serve Streamable HTTP at /mcp on this loopback address, such as 127.0.0.1:8080
        #[arg(long, value_name = "ADDR")]
        http: Option<String>,
        #[command(flatten)]
        tools: ToolArgs,
    },
    /// Write a commented haft.toml, with file, git and test tools to suit this directory
    Init,
    /// Check the config, pull or build its images, and show who can do what
    Check {
        /// Pull, build and set up images again, even if they are there
        #[arg(long)]
        rebuild: bool,
        #[command(flatten)]
        tools: ToolArgs,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// List the tools that an agent would see
    Tools {
        #[command(flatten)]
        tools: ToolArgs,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Call a tool, as an agent would
    Call {
        /// Its name, or PLUGIN.tool
        tool: String,
        /// A JSON object, or - to read one from stdin
        #[arg(value_name = "JSON")]
        arguments: Option<String>,
        #[command(flatten)]
        tools: ToolArgs,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Show the latest records of the audit log
    Audit {
        #[command(subcommand)]
        command: Option<AuditCommand>,
        /// How many calls, or with --json how many records
        #[arg(long, short = 'n', default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
        limit: u32,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Show all that is known about one call
    Trace {
        /// From `haft audit`, or a result's _meta["haft/trace"]
        id: String,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Watch a tool work, and three bad calls being stopped
    Demo,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Check every hash chain, and print its head
    Verify,
}

/// Which tools there are, and for whom.
#[derive(clap::Args, Default)]
pub struct ToolArgs {
    /// Grant a directory to the file tools, read-only unless it ends in :rw. Needs no config, and may be repeated
    #[arg(long = "dir", value_name = "PATH[:rw]")]
    pub dirs: Vec<String>,

    /// Offer only the tools of this role from the config
    #[arg(long, value_name = "ROLE")]
    pub role: Option<String>,
}

#[derive(clap::Args, Clone, Copy)]
pub struct OutputArgs {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}
