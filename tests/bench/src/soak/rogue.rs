//! What the short phases share: a plugin that does as it is told, and a watch on Haft's memory.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use crate::client::resident_mib_of;

/// Writes `haft.toml` with the rogue plugin. `top` has top-level keys, and `more` goes in its table.
pub fn configure(scratch: &Path, top: &str, more: &str) {
    // The released build, so that nothing has to be compiled to Wasm first.
    let rogue = Path::new(env!("CARGO_MANIFEST_DIR")).join("../released/1.0.0/rogue.wasm");
    fs::copy(rogue, scratch.join("rogue.wasm")).unwrap();
    fs::create_dir_all(scratch.join("project")).unwrap();
    let config = format!(
        "{top}\n[plugins.rogue]\nsource = 'rogue.wasm'\nprefix = ''\ngrants.workspace = {{ dir = \
         'project', access = ['read', 'write'] }}\n{more}"
    );
    fs::write(scratch.join("haft.toml"), config).unwrap();
}

pub fn signal(pid: u32, name: &str) {
    let sent = Command::new("kill").args(["-s", name, &pid.to_string()]).status().unwrap();
    assert!(sent.success());
}

/// Does `work`, and fails if the process's resident memory grows by more than `most_mib` meanwhile.
///
/// The process is killed as soon as it does, before it can take all of the machine's.
pub fn within_memory<T>(what: &str, pid: u32, most_mib: f64, work: impl FnOnce() -> T) -> T {
    let before = resident_mib_of(pid).expect("Haft is running");
    let (working, ended) = mpsc::channel::<()>();
    let name = what.to_owned();
    let watch = move || {
        let mut peak = before;
        while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(resident_mib_of(pid).unwrap_or_default());
            if peak - before > most_mib {
                signal(pid, "KILL");
                panic!("{name}: memory grew from {before:.0} to {peak:.0} MiB, by over {most_mib}");
            }
        }
        peak
    };
    let watch = std::thread::spawn(watch);
    let result = work();
    drop(working);
    let peak = watch.join().unwrap();
    println!("  {what}: {before:.0} MiB resident before, and {peak:.0} MiB at the peak");
    result
}
