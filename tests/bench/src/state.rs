//! How much the state grows with each call that only reads.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    client::{Client, audited, call_params, haft_command},
    report::at_most,
};

const CALLS: usize = 20_000;
const FILES: usize = 1000;

const CONFIG: &str = "[plugins.demo]\nsource = 'builtin:demo'\n[plugins.files]\nsource = \
                      'builtin:files'\ngrants.workspace = { dir = 'project' }";

pub fn run(haft: &Path, scratch: &Path) {
    fs::write(scratch.join("haft.toml"), CONFIG).unwrap();
    let folder = scratch.join("project/src");
    fs::create_dir_all(&folder).unwrap();
    let file = |number: usize| folder.join(format!("file_{}.rs", number % FILES));
    for number in 0..FILES {
        fs::write(file(number), format!("the quick brown fox {number}")).unwrap();
    }
    // The size of the state's files, once a server has made these calls and ended.
    let size_after = |calls: usize, params: &dyn Fn(usize) -> String| {
        let mut client = Client::start(&mut haft_command(haft, scratch, "haft.toml", &["serve"]));
        (0..calls).for_each(|number| _ = client.call(&params(number), "brown fox"));
        client.close();
        let files = fs::read_dir(scratch.join("state")).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() as f64
    };
    let echo = |n| call_params("demo_echo", json!({ "text": format!("the quick brown fox {n}") }));
    let read = |n| call_params("files_read_text_file", json!({ "path": file(n) }));
    let empty = size_after(1, &read);
    let with_echoes = size_after(CALLS, &echo);
    let with_reads = size_after(CALLS, &read);
    assert_eq!(audited(haft, scratch), 1 + 2 * CALLS);

    println!("\nThe state's growth for each of {CALLS} calls, with its indexes");
    let each = |bytes: f64| bytes / CALLS as f64 / 1000.0;
    at_most("an echo", each(with_echoes - empty), 0.4, " kB");
    let length = file(FILES - 1).as_os_str().len();
    let what = format!("reading a file, by a path of {length} characters");
    at_most(&what, each(with_reads - with_echoes), 0.4, " kB");
}
