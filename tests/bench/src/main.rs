//! Measures a release build of Haft against what it would replace, within one run.
//!
//! Usage: `haft-bench PATH_TO_HAFT [NAME...]`. `just bench` builds both, and runs all but the soak.

mod client;
mod console;
mod containers;
mod echo;
mod files;
mod http;
mod imports;
mod incidents;
mod languages;
mod mail;
mod native;
mod postgres;
mod report;
mod rivals;
mod rollups;
mod soak;
mod spinning;
mod workflows;

use std::path::Path;

type Benchmark = fn(haft: &Path, scratch: &Path);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("echo", echo::run),
    ("files", files::run),
    ("spinning", spinning::run),
    ("http", http::run),
    ("containers", containers::run),
    ("languages", languages::run),
    ("mail", mail::run),
    ("incidents", incidents::run),
    ("rollups", rollups::run),
    ("imports", imports::run),
    ("workflows", workflows::run),
    ("console", console::run),
    (soak::NAME, soak::run),
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (first, names) = args.split_first().expect("usage: haft-bench PATH_TO_HAFT [NAME...]");
    if first == native::FLAG {
        return native::serve();
    }
    if first == native::HTTP_FLAG {
        return native::serve_http();
    }
    let haft = Path::new(first).canonicalize().expect("the path of the haft binary");
    for name in names {
        assert!(
            BENCHMARKS.iter().any(|(known, _)| known == name),
            "there is no benchmark `{name}`"
        );
    }
    for (name, benchmark) in BENCHMARKS {
        if (names.is_empty() && *name != soak::NAME) || names.iter().any(|wanted| wanted == name) {
            // Beside the binary, since the temporary directory may be in memory, where syncing is free.
            let scratch = tempfile::tempdir_in(haft.parent().unwrap()).unwrap();
            benchmark(&haft, scratch.path());
        }
    }
}
