//! The gate's side of the flow guard, which keeps private data from going where no grant says.

use haft_store::Holder;
use haft_types::{Marks, ToolError};
use serde::{Deserialize, Serialize};

use crate::Effect;

/// Where an operation sends data.
#[derive(Default)]
pub struct Destination {
    /// Those that no grant names, such as `https://other.example`. With none, nothing is asked.
    pub unnamed: Vec<String>,
    /// Set if all that is sent is a request for this URL, or for one that it redirected to.
    pub link: Option<String>,
    /// The [parts](haft_types::Mark::part) of private sources that the destination already has.
    pub has_seen: Vec<String>,
}

/// On what grounds an operation goes ahead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Passage {
    /// The grants allow it, or a person has allowed its destination. It may hold private data.
    Allowed,
    /// It can hold no private data: its caller has none, or it only follows a link.
    Clean,
    /// A person has approved exactly this.
    Approved,
    /// It doesn't go ahead, as the call is being rehearsed. It must answer as if it had worked.
    Pretend,
}

/// Why the guard wants a person's say. As JSON this is a stored format: an approval's `flow`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct FlowQuestion {
    pub holder: Holder,
    /// Empty if a sensitive tool is held whoever it sends to.
    pub destinations: Vec<String>,
    /// The sources of the private data that could go there.
    pub private: Vec<String>,
    /// The sources of the strangers' words that may have asked for it.
    pub untrusted: Vec<String>,
    /// The caller's latest reads, from the audit log.
    pub reads: Vec<String>,
}

impl FlowQuestion {
    /// A sentence without its full stop. `reader` is who read, such as "you have".
    pub fn reason(&self, reader: &str) -> String {
        let list = |names: &[String]| match names.split_at_checked(3) {
            Some((first, rest @ [_, ..])) => {
                format!("{}, and {} more", first.join(", "), rest.len())
            }
            _ => names.join(", "),
        };
        let read = [("private data", &self.private), ("strangers' words", &self.untrusted)]
            .into_iter()
            .filter(|(_, sources)| !sources.is_empty())
            .map(|(what, sources)| format!("{what} ({})", list(sources)));
        let read = read.collect::<Vec<_>>().join(" and ");
        match &self.destinations[..] {
            [] => format!("{reader} read {read}, and this tool is sensitive"),
            all => format!(
                "{reader} read {read}, and this would go to {}, which the config doesn't name",
                list(all)
            ),
        }
    }
}

/// The guard's answer about a destination.
pub enum Ruling {
    Pass(Passage),
    Ask(FlowQuestion),
}

/// Decides for one call. It has the state, which the gate doesn't.
#[async_trait::async_trait]
pub trait FlowGuard: Send + Sync {
    /// The caller's marks, with those of the call so far.
    async fn marks(&self) -> Result<Marks, ToolError>;

    async fn rule(&self, destination: &Destination) -> Result<Ruling, ToolError>;

    /// Succeeds if a person has approved this effect, and uses that approval. Otherwise the call
    /// ends with the question, whatever its tool makes of the error.
    async fn ask(&self, question: FlowQuestion, effect: Effect) -> Result<(), ToolError>;

    /// Notes that the caller has sent links to these servers somewhere, from where they may come back.
    async fn note_mentions(&self, servers: Vec<String>) -> Result<(), ToolError>;

    /// Whether the config has a grant through which a link could be followed.
    fn wants_links(&self) -> bool;
}
