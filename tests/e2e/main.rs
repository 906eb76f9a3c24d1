//! Tests through the real binary. They are one program, as each would take long to link.

mod audit;
mod cache;
mod cli;
mod clients;
mod config;
mod console;
mod containers;
mod dir_guards;
mod embedding;
mod files_context;
mod files_edit;
mod files_left_out;
mod files_read;
mod files_replace_all;
mod files_search;
#[cfg(target_os = "linux")]
mod files_stalled;
mod files_undo;
mod git;
mod http;
mod init;
mod limits;
mod mail;
mod metrics;
mod plugins;
mod python_client;
mod released;
mod results;
mod roles;
mod sdk;
mod state;
mod stdio;
mod support;
mod team;
mod unread;
mod workflows;
