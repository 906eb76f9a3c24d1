//! The arguments of `haft mail`.

use std::path::PathBuf;

use clap::Subcommand;

use super::OutputArgs;

#[derive(Subcommand)]
pub enum MailCommand {
    /// Add a mailbox and the mail plugin to the config. It takes no password, only where to find one
    Setup(Box<MailSetup>),
    /// Sign in to each mailbox's servers, and say what is wrong. It reads and sends no mail
    Test {
        /// Only the mailbox with this name
        name: Option<String>,
        /// Test the mailbox that the EMAIL_* variables describe
        #[arg(long)]
        mail: bool,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// List the mails that may or may not have been sent
    Unknown {
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Say whether such a mail went out, so that its thread can be answered again
    Settle {
        /// From `haft mail unknown`
        draft: String,
        #[arg(value_parser = ["sent", "unsent"])]
        outcome: String,
        #[command(flatten)]
        output: OutputArgs,
    },
}

#[derive(clap::Args)]
pub struct MailSetup {
    /// The mailbox's address
    pub address: String,
    /// Its name in the config [default: from the address]
    #[arg(long)]
    pub name: Option<String>,
    /// qq, 163, 126, gmail, outlook, exmail, aliyun, sina or sohu [default: from the address]
    #[arg(long)]
    pub provider: Option<String>,
    /// Who signs in, if not the address, as for a shared mailbox
    #[arg(long)]
    pub username: Option<String>,
    /// The name that recipients see
    #[arg(long, value_name = "NAME")]
    pub display_name: Option<String>,
    /// imaps://HOST:993, or imap+starttls://HOST:143
    #[arg(long, value_name = "URL")]
    pub imap: Option<String>,
    /// pop3s://HOST:995, or pop3+starttls://HOST:110
    #[arg(long, value_name = "URL", conflicts_with = "imap")]
    pub pop3: Option<String>,
    /// smtps://HOST:465, or smtp+starttls://HOST:587
    #[arg(long, value_name = "URL")]
    pub smtp: Option<String>,
    /// Trust only the certificate authorities in this file
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// The variable that will hold the password [default: NAME_PASSWORD]
    #[arg(long, value_name = "VARIABLE", group = "secret")]
    pub password_env: Option<String>,
    /// The file that will hold the password
    #[arg(long, value_name = "FILE", group = "secret")]
    pub password_file: Option<PathBuf>,
    /// A command that prints an OAuth access token. It takes the rest of the line
    #[arg(long, value_name = "WORD", num_args = 1.., allow_hyphen_values = true, group = "secret")]
    pub token_command: Vec<String>,
}
