use crate::Scope;

/// Who makes a call. Only the host makes these; nothing in a request can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub issuer: String,
    pub subject: String,
    /// `None` may call every tool.
    pub role: Option<String>,
    /// From its token. It holds together with its role's.
    pub scope: Scope,
}

impl Caller {
    /// The issuer, and the subject, where there is no authentication.
    pub const LOCAL: &str = "local";
    /// The issuer of the tokens that `haft token` prints.
    pub const HAFT: &str = "haft";
    /// The issuers of the calls that Haft makes to show a person something, and of their decisions.
    pub const PEOPLE: [&str; 2] = ["console", "terminal"];

    pub fn new(issuer: &str, subject: &str, role: Option<String>) -> Self {
        Self { issuer: issuer.into(), subject: subject.into(), role, scope: Scope::default() }
    }

    /// The unauthenticated caller: stdio, loopback HTTP and the command line.
    pub fn local(role: Option<String>) -> Self {
        Self::new(Self::LOCAL, Self::LOCAL, role)
    }

    pub fn is_local(&self) -> bool {
        self.issuer == Self::LOCAL
    }

    /// Who it is, whatever its rights.
    pub fn identity(&self) -> String {
        [&self.issuer, " ", &self.subject].concat()
    }

    /// The key that ids handed to this caller are bound to.
    ///
    /// It includes the role and the scope, since what one fetched may be closed to another.
    pub fn owner(&self) -> String {
        match self.scope.is_empty() {
            true => serde_json::json!([self.issuer, self.subject, self.role]),
            false => serde_json::json!([self.issuer, self.subject, self.role, self.scope]),
        }
        .to_string()
    }
}
