//! Measures a release build of Haft against what it would replace, within one run.
//!
//! Usage: `haft-bench PATH_TO_HAFT [NAME...]`. `just bench` builds both, and runs all but the soak.

mod client;
mod console;
mod containers;
mod echo;
mod files;
mod flow;
mod http;
mod imports;
mod incidents;
mod injections;
mod languages;
mod mail;
mod native;
mod postgres;
mod report;
mod rivals;
mod rollups;
mod scripts;
mod search;
mod servers;
mod soak;
mod spinning;
mod start;
mod state;
mod workflows;

use std::path::Path;

type Benchmark = fn(haft: &Path, scratch: &Path);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("echo", echo::run),
    ("start", start::run),
    ("state", state::run),
    ("files", files::run),
    ("flow", flow::run),
    ("injections", injections::run),
    ("spinning", spinning::run),
    ("http", http::run),
    ("containers", containers::run),
    ("servers", servers::run),
    ("search", search::run),
    ("scripts", scripts::run),
    ("languages", languages::run),
    ("mail", mail::run),
    ("incidents", incidents::run),
    ("rollups", rollups::run),
    ("imports", imports::run),
    ("workflows", workflows::run),
    ("console", console::run),
];

/// The soak's phases. Each can be named, and `soak` names them all.
const SOAK: &[(&str, Benchmark)] = &[
    ("stalled", soak::stalled::run),
    ("memory", soak::memory::run),
    ("suspension", soak::suspension::run),
    ("mixed", soak::mixed::run),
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
    if first == search::catalog::FLAG {
        return search::catalog::serve(&names[0]);
    }
    let haft = Path::new(first).canonicalize().expect("the path of the haft binary");
    let mut chosen = if names.is_empty() { BENCHMARKS.to_vec() } else { Vec::new() };
    for name in names {
        match BENCHMARKS.iter().chain(SOAK).find(|(known, _)| known == name) {
            Some(benchmark) => chosen.push(*benchmark),
            None if name == "soak" => chosen.extend(SOAK),
            None => panic!("there is no benchmark `{name}`"),
        }
    }
    for (_, benchmark) in chosen {
        // Beside the binary, since the temporary directory may be in memory, where syncing is free.
        let scratch = tempfile::tempdir_in(haft.parent().unwrap()).unwrap();
        benchmark(&haft, scratch.path());
    }
}
