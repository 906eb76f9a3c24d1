//! Actions whose outcome only a person can find out.

use super::Field;

/// An action that may or may not have happened. Haft never repeats it.
pub struct Unsettled {
    pub id: String,
    pub summary: String,
    /// Who asked for it, as [`Caller::owner`](haft_types::Caller::owner) gives them.
    pub owner: String,
    /// `PLUGIN.tool`. Only a person who may approve that tool can settle it.
    pub tool: String,
    /// What it acted on. [`Approvals::acts_on`](crate::Approvals::acts_on) tells which grants lead there.
    pub target: String,
    /// Milliseconds since 1970.
    pub created_at: i64,
    /// What helps a person to find out.
    pub fields: Vec<Field>,
}

/// How one kind's [`Unsettled`] actions are named, shown and settled. The examples are for payments.
pub struct Settling {
    /// The console's forms go to `/console/PATH/ID`: "payments".
    pub path: &'static str,
    pub heading: &'static str,
    /// Says how to find out.
    pub advice: &'static str,
    pub happened: SettleChoice,
    pub did_not_happen: SettleChoice,
    /// Follows a count of them: "may or may not have been paid".
    pub doubt: &'static str,
    /// The command that lists them.
    pub command: &'static str,
    /// The `kind` of the event that a `waiting` trigger gets for one.
    pub event: &'static str,
    /// The audit record's key for the action's id.
    pub id_key: &'static str,
}

/// One of a person's two answers.
pub struct SettleChoice {
    /// The form's value. That of `happened` is also the audit record's key for the answer.
    pub value: &'static str,
    pub label: &'static str,
}
