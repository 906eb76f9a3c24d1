//! git over the system's `ssh`, with the operator's own keys, agent and known hosts.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    process::{ChildStdin, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use haft_sandbox::Stop;

use super::{
    Connection,
    protocol::{self, Report},
};

#[derive(Debug, PartialEq)]
pub(super) struct Server {
    host: String,
    port: Option<u16>,
    path: String,
}

impl Server {
    /// `ssh://user@host:port/path`, or `user@host:path`.
    pub(super) fn parse(url: &str) -> Option<Self> {
        let (host, port, path) = match url.strip_prefix("ssh://") {
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find('/')?);
                let path =
                    path.strip_prefix('/').filter(|path| path.starts_with('~')).unwrap_or(path);
                match authority.rsplit_once(':') {
                    Some((host, port)) => (host, Some(port.parse().ok()?), path),
                    None => (authority, None, path),
                }
            }
            None => url
                .split_once(':')
                .filter(|(host, path)| {
                    !host.contains('/') && !path.starts_with("//") && !path.starts_with(':')
                })
                .map(|(host, path)| (host, None, path))?,
        };
        (!host.is_empty() && !host.starts_with('-') && !path.starts_with('-')).then(|| Self {
            host: host.into(),
            port,
            path: path.into(),
        })
    }

    pub(super) fn connect(&self, stop: &Stop, deadline: Instant) -> Result<Session, String> {
        let failed = |error: io::Error| format!("can't run ssh: {error}");
        let stderr = tempfile::tempfile().map_err(failed)?;
        let mut child = Command::new("ssh")
            .args(["-o", "BatchMode=yes"])
            .args(self.port.iter().flat_map(|port| ["-p".into(), port.to_string()]))
            .arg(&self.host)
            .arg(format!("git-receive-pack '{}'", self.path.replace('\'', r"'\''")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.try_clone().map_err(failed)?)
            .spawn()
            .map_err(failed)?;
        let (stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or("ssh has no pipes")?;
        // Reads and writes block, so only ssh's end can cut them short.
        let stop = stop.clone();
        std::thread::spawn(move || {
            while !stop.is_cancelled()
                && Instant::now() < deadline
                && child.try_wait().is_ok_and(|status| status.is_none())
            {
                std::thread::sleep(Duration::from_millis(20));
            }
            let _ = child.kill().and_then(|()| child.wait());
        });
        Ok(Session { stdin: Some(stdin), stdout: BufReader::new(stdout), stderr })
    }
}

pub(super) struct Session {
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    stderr: File,
}

impl Session {
    /// What ssh said is more use than that its pipe closed.
    fn explain(&mut self, error: String) -> String {
        let mut said = String::new();
        let _ =
            self.stderr.rewind().and_then(|()| (&self.stderr).take(500).read_to_string(&mut said));
        if said.trim().is_empty() { error } else { said.trim().trim_end_matches('.').into() }
    }
}

impl Connection for Session {
    fn advertisement(&mut self) -> Result<protocol::Advertised, String> {
        protocol::read_advertisement(&mut self.stdout).map_err(|error| self.explain(error))
    }

    fn send(&mut self, mut request: File, side_band: bool) -> Report {
        // If the remote stops reading, its report or its stderr says why.
        let _ = self.stdin.take().map(|mut stdin| io::copy(&mut request, &mut stdin));
        let report = protocol::read_report(&mut self.stdout, side_band);
        Report { broken: report.broken.map(|error| self.explain(error)), ..report }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_address_are_read_and_nothing_else_is() {
        let server = |host: &str, port, path: &str| {
            Some(Server { host: host.into(), port, path: path.into() })
        };
        assert_eq!(
            Server::parse("git@code.test:team/app.git"),
            server("git@code.test", None, "team/app.git")
        );
        assert_eq!(
            Server::parse("ssh://git@code.test:2222/team/app.git"),
            server("git@code.test", Some(2222), "/team/app.git")
        );
        for url in
            ["./a:b", "git://code.test/app", "ext::sh", "-oProxyCommand=x:y", "file:///srv/app.git"]
        {
            assert_eq!(Server::parse(url), None, "{url}");
        }
    }
}
