//! The operating system's errors, in words that a model can act on.

use std::io::{self, ErrorKind};

use haft_types::{
    ToolError,
    text::{clip, one_line},
};

pub(crate) fn quote(path: &str) -> String {
    format!("`{}`", one_line(&clip(path, 300)))
}

pub(crate) fn not_found(asked: &str) -> ToolError {
    ToolError::not_found(format!(
        "{} does not exist. List its directory, or search for the name.",
        quote(asked)
    ))
}

pub(crate) fn from_io(asked: &str, error: impl Into<io::Error>) -> ToolError {
    let path = quote(asked);
    let error = error.into();
    match error.kind() {
        ErrorKind::NotFound => not_found(asked),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => ToolError::denied(format!(
            "the operating system refused access to {path} ({error}). Ask the operator to check \
             its permissions."
        )),
        ErrorKind::NotADirectory => ToolError::invalid(format!(
            "{path} needs a directory where there is a file. Check the path."
        )),
        ErrorKind::IsADirectory => {
            ToolError::invalid(format!("{path} is a directory. Name a file in it, or list it."))
        }
        ErrorKind::InvalidFilename => {
            ToolError::invalid(format!("a name in {path} is too long. Keep each to 255 bytes."))
        }
        ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => ToolError::conflict(format!(
            "{path} already exists, and was left as it is. Choose another name, or move it away \
             first."
        )),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            ToolError::failed(format!(
                "there is no room to write {path}, so it was left as it is. Ask the operator to \
                 free some space."
            ))
        }
        ErrorKind::CrossesDevices => ToolError::failed(format!(
            "{path} is on another file system, which a move can't reach. Read the file and write \
             a copy."
        )),
        _ => ToolError::failed(format!(
            "{path} could not be used: {error}. Try again, or ask the operator."
        )),
    }
}
