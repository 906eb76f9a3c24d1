//! What a call that needs an approval may do.
//!
//! Such a call is first *rehearsed*: its tool runs, but each effect is only noted, and the tool is
//! told that it worked. A person sees that list. When the call is repeated it runs live, and each
//! effect must be the next on the list. If one isn't and nothing has been written, the run turns
//! back into a rehearsal, for a new approval.

use std::{sync::Mutex, time::Duration};

use haft_types::{Code, ToolError, lock};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use wasmtime_wasi::{HostWallClock, WasiCtxBuilder};

use crate::{Effect, Passage, effect::EffectKind};

/// For the texts of all of a call's effects. Nobody could review more.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Each effect gets this much even so, or a long one would hide those after it.
const MIN_TEXT_CHARS: usize = 2000;

/// The time and the random numbers that a tool gets. They are the same in its rehearsal and in its
/// live run, or a tool that writes a date or an id would never do what was approved.
#[derive(Clone, Copy)]
pub struct Replay {
    /// Milliseconds since 1970.
    pub time: i64,
    pub seed: [u8; 32],
}

impl Replay {
    pub(crate) fn pin(self, wasi: &mut WasiCtxBuilder) {
        let mut random = StdRng::from_seed(self.seed);
        wasi.wall_clock(self)
            .insecure_random_seed(random.random())
            .insecure_random(StdRng::from_seed(random.random()))
            .secure_random(random);
    }
}

impl HostWallClock for Replay {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        Duration::from_millis(self.time as u64)
    }
}

/// The effects of one run of a tool, and those that a person has approved.
pub struct Script {
    pub replay: Replay,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// In their order. Each is taken off when it has been met.
    approved: Vec<Effect>,
    /// The slots through which the tool may write anything, once it reaches their loose effect.
    loose: Vec<String>,
    opened: Vec<String>,
    /// Whether requests, commands and statements that only read may go ahead.
    may_read: bool,
    is_live: bool,
    has_written: bool,
    has_lapsed: bool,
    /// A rehearsal ends at an operation whose answer can't be made up.
    has_ended: bool,
    noted: Vec<Effect>,
    text_bytes: usize,
}

fn held() -> ToolError {
    ToolError::new(Code::ApprovalRequired, "this waits for a person's approval.")
}

impl Script {
    /// The most that one approval can cover. A rehearsal ends at the next.
    pub const MAX_EFFECTS: usize = 2000;

    /// For a rehearsal. `may_read` is whether a person has already let this call begin.
    pub fn rehearsal(replay: Replay, may_read: bool) -> Self {
        Self { replay, progress: Progress { may_read, ..Progress::default() }.into() }
    }

    /// For a run of what was approved. One that isn't live only finds out whether that still holds.
    pub fn approved(replay: Replay, effects: &[Effect], is_live: bool) -> Self {
        let mut progress = Progress { may_read: true, is_live, ..Progress::default() };
        for effect in effects.iter().rev() {
            match &effect.kind {
                EffectKind::Loose(slot) => progress.loose.push(slot.clone()),
                _ => progress.approved.push(effect.clone()),
            }
        }
        Self { replay, progress: progress.into() }
    }

    /// What the tool would have done.
    pub fn noted(&self) -> Vec<Effect> {
        lock(&self.progress).noted.clone()
    }

    /// Whether the tool set out to do something other than was approved, and so has done nothing.
    pub fn has_lapsed(&self) -> bool {
        lock(&self.progress).has_lapsed
    }

    pub fn may_read(&self) -> bool {
        lock(&self.progress).may_read
    }

    pub fn is_live(&self) -> bool {
        lock(&self.progress).is_live
    }

    /// Whether the tool was told of a write that didn't happen, so that things aren't as it thinks.
    pub(crate) fn has_pretended(&self) -> bool {
        !lock(&self.progress).noted.is_empty()
    }

    pub(crate) fn judge(&self, slot: &str, effect: Effect) -> Result<Passage, ToolError> {
        let mut progress = lock(&self.progress);
        if progress.has_ended {
            return Err(held());
        }
        let passage = match effect.kind {
            EffectKind::Read => return progress.read(effect),
            EffectKind::Write if progress.take_if_next(&effect) => Some(Passage::Approved),
            EffectKind::Write if progress.opened.iter().any(|open| open == slot) => {
                Some(Passage::Allowed)
            }
            EffectKind::Loose(_) if progress.loose.iter().any(|loose| loose == slot) => {
                if progress.is_live && !progress.opened.iter().any(|open| open == slot) {
                    progress.opened.push(slot.into());
                }
                Some(Passage::Allowed)
            }
            _ => None,
        };
        match passage {
            Some(passage) if progress.is_live => {
                progress.has_written = true;
                return Ok(passage);
            }
            Some(_) => {}
            None => progress.lapse(&effect)?,
        }
        progress.note(effect);
        Ok(Passage::Pretend)
    }

    /// Ends a rehearsal at an operation that can't pretend. Returns the error for it.
    pub(crate) fn end(&self) -> ToolError {
        lock(&self.progress).has_ended = true;
        held()
    }
}

impl Progress {
    fn take_if_next(&mut self, effect: &Effect) -> bool {
        // The call's own writes change how things stand. A rehearsal has just checked the rest.
        let is_same = |next: &mut Effect| {
            next.asked == effect.asked
                && next.kind == effect.kind
                && (self.has_written || next.found == effect.found)
        };
        self.approved.pop_if(is_same).is_some()
    }

    fn read(&mut self, effect: Effect) -> Result<Passage, ToolError> {
        if self.take_if_next(&effect) {
            return Ok(Passage::Approved);
        }
        if self.may_read && !self.approved.last().is_some_and(Effect::is_read) {
            return Ok(Passage::Allowed);
        }
        self.lapse(&effect)?;
        self.may_read = false;
        self.note(effect);
        self.has_ended = true;
        Err(held())
    }

    /// Goes on as a rehearsal, if it isn't too late for that.
    fn lapse(&mut self, effect: &Effect) -> Result<(), ToolError> {
        if self.has_written {
            return Err(ToolError::denied(format!(
                "the approval doesn't cover this step ({}), which Haft couldn't foresee. If this \
                 tool's writes always depend on the answers to its earlier ones, the operator \
                 sets `preview = false` on it.",
                haft_types::text::clip(&effect.title, 200)
            )));
        }
        self.has_lapsed = true;
        self.is_live = false;
        self.approved.clear();
        Ok(())
    }

    fn note(&mut self, mut effect: Effect) {
        let room = MAX_TEXT_BYTES.saturating_sub(self.text_bytes);
        if self.text_bytes > 0 {
            effect.shorten(room.max(MIN_TEXT_CHARS));
        }
        self.text_bytes += effect.text.len();
        self.noted.push(effect);
        self.has_ended |= self.noted.len() > Script::MAX_EFFECTS;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLAY: Replay = Replay { time: 0, seed: [0; 32] };

    #[test]
    fn random_runs_write_only_what_was_approved_and_in_its_order() {
        let mut ends = [0; 3];
        haft_random::cases(5000, |random| {
            let mut some = || {
                let names = random.some(4, |random| random.below(3).to_string());
                names.iter().map(|name| Effect::new(name, "")).collect::<Vec<_>>()
            };
            let approved = some();
            let tried = some();
            let script = Script::approved(REPLAY, &approved, true);
            let mut done = Vec::new();
            let mut was_refused = false;
            for effect in &tried {
                match script.judge("slot", effect.clone()) {
                    Ok(Passage::Pretend) => {}
                    Ok(_) => done.push(effect.digest()),
                    Err(_) => was_refused = true,
                }
            }
            let digests = |all: &[Effect]| all.iter().map(Effect::digest).collect::<Vec<_>>();
            assert!(digests(&approved).starts_with(&done));
            if script.has_lapsed() {
                assert!(done.is_empty());
                assert_eq!(digests(&script.noted()), digests(&tried));
            } else if !was_refused {
                assert_eq!(done, digests(&tried));
            }
            ends[usize::from(script.has_lapsed()) + 2 * usize::from(was_refused)] += 1;
        });
        assert!(ends.iter().all(|count| *count > 100), "{ends:?}");
    }
}
