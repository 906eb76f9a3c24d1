//! Mail, against Dovecot and an SMTP server that each test starts for itself.

mod accounts;
mod approvals;
pub mod attachments;
mod compat;
mod forwarding;
mod guards;
mod listing;
mod messages;
pub mod office;
mod once;
mod organizing;
mod providers;
mod replies;
mod searching;
mod staleness;
mod warnings;
mod words;

use office::{Letter, Office};

const ALL_RIGHTS: &str = "access = ['read', 'label', 'draft', 'send']";
/// The same, where the flow guard lets mail go to the customer whatever else has been read.
const TO_CUSTOMERS: &str =
    "access = ['read', 'label', 'draft', 'send'], recipients = ['*@customer.test', '*']";
const DRAFT_ONLY: &str = "access = ['read', 'label', 'draft']";

const ANN: &str = "ann@customer.test";
const SUPPORT: &str = "support@corp.test";
const BOSS: &str = "boss@corp.test";

/// One field of each item in a list.
fn each<'a>(list: &'a serde_json::Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}
