//! Reading bytes.

use haft_sdk::{Content, Dir, Error, Read, Reply, Result, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::paths::{clip, size};

/// As base64, it must fit the default output limit.
const MAX_BYTES: usize = 10 << 20;

/// The bytes at an offset, and the type that they mark. A model's API refuses an image whose type is wrong.
const SIGNATURES: &[(usize, &[u8], &str)] = &[
    (0, b"\x89PNG", "image/png"),
    (0, b"\xff\xd8\xff", "image/jpeg"),
    (0, b"GIF8", "image/gif"),
    (8, b"WEBP", "image/webp"),
    (8, b"WAVE", "audio/wav"),
    (0, b"ID3", "audio/mpeg"),
    (0, b"OggS", "audio/ogg"),
    (0, b"fLaC", "audio/flac"),
    (0, b"%PDF-", "application/pdf"),
];

/// For formats that have no reliable signature.
const EXTENSIONS: &[(&str, &str)] = &[
    (".bmp", "image/bmp"),
    (".svg", "image/svg+xml"),
    (".mp3", "audio/mpeg"),
    (".m4a", "audio/mp4"),
];

#[derive(Deserialize, JsonSchema)]
pub struct ReadMedia {
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Media {
    summary: String,
    mime_type: &'static str,
    size: u64,
}

/// Read an image, audio or other binary file of up to 10 MiB.
#[tool(timeout = "10s")]
pub fn read_media_file(workspace: Dir<Read>, args: ReadMedia) -> Result<Reply<Media>> {
    let file = workspace.open(&args.path)?;
    if file.size() > MAX_BYTES as u64 {
        let path = clip(&args.path, 200);
        let size = size(file.size());
        return Err(Error::invalid_arguments(format!(
            "`{path}` is {size}, and the limit for media is 10 MiB. Use a smaller copy."
        )));
    }
    let bytes = file.read_at(0, MAX_BYTES)?;
    let name = args.path.to_ascii_lowercase();
    let by_signature = SIGNATURES
        .iter()
        .find(|(at, mark, _)| bytes.get(*at..).is_some_and(|rest| rest.starts_with(mark)))
        .map(|found| found.2);
    let by_name =
        || EXTENSIONS.iter().find(|(extension, _)| name.ends_with(extension)).map(|found| found.1);
    let mime_type = by_signature.or_else(by_name).unwrap_or("application/octet-stream");
    let content = match mime_type.split('/').next() {
        Some("image") => Content::image(&bytes, mime_type),
        Some("audio") => Content::audio(&bytes, mime_type),
        _ => Content::blob(&file_uri(&workspace.stat(&args.path)?.path), &bytes, mime_type),
    };
    let length = bytes.len() as u64;
    Ok(Reply {
        result: Media {
            summary: format!("{mime_type}, {}.", size(length)),
            mime_type,
            size: length,
        },
        content: vec![content],
    })
}

fn file_uri(path: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
    path.bytes().fold("file://".into(), |uri, byte| {
        if plain(byte) { format!("{uri}{}", char::from(byte)) } else { format!("{uri}%{byte:02X}") }
    })
}
