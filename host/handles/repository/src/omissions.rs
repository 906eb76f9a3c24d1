//! What an operation left out, and the words that tell the caller so.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use haft_types::{literal_glob, text::clip};

use crate::{host::wit::Omission, repo::Repo};

/// How many files a message names.
const NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    /// A secret, or denied.
    Hidden,
    /// Run by other programs, or named in `read_only`.
    ReadOnly,
    /// One of Haft's own files, or a client's config.
    Config,
}

/// What was not done to a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Action {
    Show,
    Stage,
    Unstage,
    Switch,
    Restore,
}

#[derive(Default)]
pub(crate) struct Omitted(BTreeMap<(Reason, Action), BTreeSet<PathBuf>>);

impl Omitted {
    pub(crate) fn describe(&self) -> Vec<Omission> {
        let mut omissions = Vec::new();
        for (&(reason, action), paths) in &self.0 {
            let name = match reason {
                Reason::Hidden => "hidden",
                Reason::ReadOnly => "read-only",
                Reason::Config => "config",
            };
            let files = u32::try_from(paths.len()).unwrap_or(u32::MAX);
            let subject = match files {
                1 => format!("1 {name} file was"),
                _ => format!("{files} {name} files were"),
            };
            let outcome = match action {
                Action::Show => "withheld",
                Action::Stage => "left out",
                Action::Unstage => "left staged",
                Action::Switch => "not switched, and will show as changed on this branch",
                Action::Restore => "not restored",
            };
            let named = if reason == Reason::Hidden { String::new() } else { some_of(paths) };
            let message = format!("{subject} {outcome}{named}. {}", fix(reason, paths));
            omissions.push(Omission { reason: name.into(), files, message });
        }
        omissions
    }
}

fn some_of(paths: &BTreeSet<PathBuf>) -> String {
    let mut names = Vec::new();
    for path in paths.iter().take(NAMED) {
        names.push(clip(&path.to_string_lossy(), 80).into_owned());
    }
    let more = if paths.len() > NAMED { ", …" } else { "" };
    format!(": {}{more}", names.join(", "))
}

fn fix(reason: Reason, paths: &BTreeSet<PathBuf>) -> String {
    match (reason, paths.first()) {
        (Reason::Hidden, _) => "To open a secret or denied file, the operator adds `allow = \
                                [\"its path\"]` to the repository grant."
            .into(),
        (Reason::ReadOnly, Some(first)) => format!(
            "A person can use git for that, or add `allow = [{:?}]` to the repository grant.",
            clip(&literal_glob(&first.to_string_lossy()), 200)
        ),
        _ => "Haft's own files and clients' configs are for a person to handle with git.".into(),
    }
}

impl Repo<'_> {
    pub(crate) fn omit(&self, action: Action, reason: Reason, path: &Path) {
        self.omitted.borrow_mut().0.entry((reason, action)).or_default().insert(path.into());
    }

    /// Whether a path may be shown. If not, it counts as withheld.
    pub(crate) fn shows(&self, path: &Path) -> bool {
        let is_directory = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let is_hidden = if is_directory { self.hides_directory(path) } else { self.hides(path) };
        if is_hidden {
            self.omit(Action::Show, Reason::Hidden, path);
        }
        !is_hidden
    }
}
