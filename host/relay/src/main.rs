//! Runs in a container, whatever its image has. See the library for why.
//!
//! - `haft-relay listen PORT…` carries the container's connections to Haft.
//! - `haft-relay run PROGRAM…` runs a program, and ends when Haft does.

mod dns;
mod listen;
mod tether;

use std::process::ExitCode;

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let ended = match &words[..] {
        [mode, ports @ ..] if mode == "listen" => listen::run(ports),
        [mode, program, arguments @ ..] if mode == "run" => tether::run(program, arguments),
        _ => Err(std::io::Error::other("this program is for Haft's own use")),
    };
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
