//! One module for each entry in the menu.

pub(crate) mod approvals;
pub(crate) mod calls;
pub(crate) mod monitors;
pub(crate) mod plugins;
pub(crate) mod runs;
