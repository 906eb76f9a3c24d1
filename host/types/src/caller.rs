/// Who makes a call. Only the host makes these; nothing in a request can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub issuer: String,
    pub subject: String,
    /// `None` may call every tool.
    pub role: Option<String>,
}

impl Caller {
    /// The unauthenticated caller: stdio, loopback HTTP and the command line.
    pub fn local(role: Option<String>) -> Self {
        Self { issuer: "local".into(), subject: "local".into(), role }
    }

    /// The key that ids handed to this caller are bound to.
    ///
    /// It includes the role, since what one role fetched may be closed to another.
    pub fn owner(&self) -> String {
        serde_json::json!([self.issuer, self.subject, self.role]).to_string()
    }
}
