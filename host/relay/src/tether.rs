//! Ends a container when its stdin is closed, as it is when Haft dies, even if its program ignores that.

use std::{io, process::Command, thread, time::Duration};

use rustix::event::{PollFd, PollFlags, poll};

/// For the program to end by itself.
const GRACE: Duration = Duration::from_secs(2);

/// A pipe's hang-up is reported without being asked for. A socket's is not.
#[cfg(target_os = "linux")]
const HANG_UP: PollFlags = PollFlags::RDHUP;
#[cfg(not(target_os = "linux"))]
const HANG_UP: PollFlags = PollFlags::HUP;

pub fn run(program: &str, arguments: &[String]) -> io::Result<()> {
    let started = Command::new(program).args(arguments).spawn();
    let mut child =
        started.map_err(|error| io::Error::other(format!("can't run `{program}`: {error}")))?;
    thread::spawn(|| {
        let stdin = io::stdin();
        while poll(&mut [PollFd::new(&stdin, HANG_UP)], None).is_err() {}
        thread::sleep(GRACE);
        std::process::exit(1);
    });
    match child.wait()? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("It ended with {status}."))),
    }
}
