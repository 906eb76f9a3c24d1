//! Who a commit is by, and whether it may go unsigned.

use git2::{Config, Signature};
use haft_types::Code;

use crate::{
    repo::{Repo, Result, refuse},
    settings::Settings,
};

impl Repo<'_> {
    /// The author, then the committer.
    pub(crate) fn signatures(&self) -> Result<[Signature<'static>; 2]> {
        let settings = Settings::read(&self.git)?;
        let grant = self.grant;
        if let Some(file) = &settings.unclear
            && (grant.author.is_none() || !grant.unsigned_commits)
        {
            return refuse(
                Code::Denied,
                format!(
                    "{} has an includeIf within another that Haft can't follow, so it doesn't know \
                     who commits here, or whether they sign. The operator can set `author` and \
                     `unsigned_commits = true` in the repository grant.",
                    file.display()
                ),
            );
        }
        let signs = settings.get("commit.gpgsign").map(Config::parse_bool).transpose()?;
        if signs == Some(true) && !grant.unsigned_commits {
            return refuse(
                Code::Denied,
                "git is set to sign commits here (commit.gpgsign), and Haft can't sign, so nothing \
                 was committed. A person can commit what is staged, or the operator adds \
                 `unsigned_commits = true` to the repository grant.",
            );
        }
        let signature = |role: &str| match &grant.author {
            Some((name, address)) => Signature::now(name, address),
            None => configured(&settings, role),
        };
        Ok([signature("author")?, signature("committer")?])
    }
}

/// The identity that git would use for `role`, which is `author` or `committer`.
fn configured(settings: &Settings, role: &str) -> Result<Signature<'static>, git2::Error> {
    let part = |key: &str| {
        let variable = std::env::var(format!("GIT_{role}_{key}").to_uppercase()).ok();
        let values = [
            variable.as_deref(),
            settings.get(&format!("{role}.{key}")),
            settings.get(&format!("user.{key}")),
        ];
        values.into_iter().flatten().find(|value| !value.is_empty()).map(String::from)
    };
    match part("name").zip(part("email").or_else(|| std::env::var("EMAIL").ok())) {
        Some((name, address)) => Signature::now(&name, &address),
        None => Signature::now("Haft", "haft@localhost"),
    }
}
