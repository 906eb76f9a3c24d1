//! Read, search and edit files in granted directories.
//!
//! The tools keep the names and arguments of the reference MCP filesystem server. The host decides
//! what a path may reach; this plugin decodes text, runs patterns, and pages results.
//!
//! The comments on tools and their arguments go into every conversation, so they say only what the
//! name and the schema don't. An optional result field has `schemars(with)`, so that its schema
//! doesn't offer a null that is never sent.

mod diff;
mod glob;
mod matches;
mod page;
mod patch;
mod paths;
mod text;
mod tools;
mod walk;

use haft_sdk::Slot;
use tools::{context, edit, info, list, media, read, search_code, search_docs, tree, undo, write};

haft_sdk::plugin! {
    name: "files",
    slots: [Slot::new("workspace", "The directories that the agent works in.").many()],
    tools: [
        read::read_text_file,
        read::read_file,
        media::read_media_file,
        read::read_multiple_files,
        write::write_file,
        edit::edit_file,
        write::create_directory,
        list::list_directory,
        list::list_directory_with_sizes,
        tree::directory_tree,
        tree::search_files,
        search_code::search_code,
        search_docs::search_docs,
        context::get_file_context,
        write::move_file,
        write::delete_file,
        write::set_executable,
        undo::undo,
        info::get_file_info,
        info::list_allowed_directories,
    ],
}
