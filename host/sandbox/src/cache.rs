//! Compiled components on disk, and what they have said about themselves.
//!
//! An entry is wasmtime's artifact or an answer, followed by a CRC-32 of the entry's name and that
//! content. It is written under another name and renamed into place, and never changed afterwards.

use std::{
    fs::{self, DirBuilder, File},
    hash::{Hash, Hasher},
    io::{self, BufWriter, Read, Seek, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, SystemTime},
};

use haft_types::id;
use wasmtime::{Engine, component::Component};

use crate::Wasm;

const DAY: Duration = Duration::from_secs(86_400);

/// Entries that go unused for this long are removed when another is added.
const UNUSED_FOR: Duration = Duration::from_secs(30 * 86_400);
const MAX_BYTES: u64 = 2 << 30;
const SMALL: u64 = 64 << 10;
const BUFFER: usize = 64 << 10;

pub(crate) struct Cache {
    dir: PathBuf,
    has_evicted: AtomicBool,
}

impl Cache {
    pub(crate) fn open(dir: PathBuf) -> Option<Self> {
        let checked = DirBuilder::new().recursive(true).mode(0o700).create(&dir).and_then(|()| {
            let metadata = dir.metadata()?;
            if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0
            {
                return Err(io::Error::other(
                    "other users can write to it, and it holds native code",
                ));
            }
            Ok(())
        });
        match checked {
            Ok(()) => Some(Self { dir, has_evicted: false.into() }),
            Err(error) => {
                tracing::warn!(
                    "starting without the compile cache in {}: {error}. Set HAFT_CACHE to a \
                     directory of your own to start faster.",
                    dir.display()
                );
                None
            }
        }
    }

    pub(crate) fn load(&self, engine: &Engine, wasm: &Wasm) -> wasmtime::Result<Component> {
        let (name, path) = self.code_entry(engine, wasm);
        if let Some(component) = read(engine, &path, &name) {
            return Ok(component);
        }
        // Processes that start together take turns, so that one compiles and the rest read.
        let turn = File::create(path.with_extension("lock"));
        if turn.as_ref().is_ok_and(|file| file.lock().is_ok())
            && let Some(component) = read(engine, &path, &name)
        {
            return Ok(component);
        }
        if let Some(native) = wasm.native() {
            self.add(&path, &name, native);
            if let Some(component) = read(engine, &path, &name) {
                return Ok(component);
            }
        }
        if let Some(component) = wasm.load_native(engine) {
            return Ok(component);
        }
        let artifact = wasm.compile(|bytes| engine.precompile_component(bytes))?;
        self.add(&path, &name, &artifact[..]);
        match read(engine, &path, &name) {
            Some(component) => Ok(component),
            #[expect(unsafe_code)]
            // SAFETY: this engine made the artifact a moment ago, and it hasn't left this function.
            None => unsafe { Component::deserialize(engine, &artifact) },
        }
    }

    pub(crate) fn has(&self, engine: &Engine, wasm: &Wasm) -> bool {
        self.code_entry(engine, wasm).1.exists()
    }

    /// The name and the path of a component's machine code.
    fn code_entry(&self, engine: &Engine, wasm: &Wasm) -> (String, PathBuf) {
        let name = id::digest([wasm.digest.as_bytes(), &fingerprint(engine)]);
        let name = name.replace(':', "-");
        let path = self.dir.join(&name).with_extension("cwasm");
        (name, path)
    }

    /// The name and the path of the answer to a question.
    fn answer_entry(&self, question: &str) -> (String, PathBuf) {
        let name = id::digest([question.as_bytes()]).replace(':', "-");
        let path = self.dir.join(&name).with_extension("answer");
        (name, path)
    }

    pub(crate) fn read_answer(&self, question: &str) -> Option<String> {
        let (name, path) = self.answer_entry(question);
        let mut bytes = fs::read(path).ok()?;
        let stored = bytes.split_off(bytes.len().checked_sub(4)?);
        let mut sum = checksum(&name);
        sum.update(&bytes);
        String::from_utf8(bytes).ok().filter(|_| stored == sum.finalize().to_le_bytes())
    }

    pub(crate) fn write_answer(&self, question: &str, answer: &str) {
        let (name, path) = self.answer_entry(question);
        self.add(&path, &name, answer.as_bytes());
    }

    fn add(&self, path: &Path, name: &str, content: impl Read) {
        match self.write(path, name, content) {
            // Answers are small and many, so one look through the directory does for them all.
            Ok(size) if size < SMALL && self.has_evicted.load(Ordering::Relaxed) => {}
            Ok(_) => self.evict(),
            Err(error) => tracing::warn!(
                "can't write to the compile cache in {}: {error}",
                self.dir.display()
            ),
        }
    }

    /// Returns the size of the content.
    fn write(&self, path: &Path, name: &str, mut content: impl Read) -> io::Result<u64> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        let size = io::copy(&mut content, &mut BufWriter::with_capacity(BUFFER, &file))?;
        file.rewind()?;
        let sum = sum_of(&mut file, name, size)?;
        file.write_all(&sum)?;
        file.persist(path)?;
        Ok(size)
    }

    fn evict(&self) {
        self.has_evicted.store(true, Ordering::Relaxed);
        let mut files: Vec<_> = fs::read_dir(&self.dir)
            .into_iter()
            .flatten()
            .filter_map(|entry| {
                let entry = entry.ok()?;
                let name = entry.file_name().into_string().ok()?;
                let ours = name.starts_with(".tmp")
                    || [".cwasm", ".answer", ".lock"].iter().any(|end| name.ends_with(end));
                let metadata = entry.metadata().ok().filter(|_| ours)?;
                Some((
                    metadata.modified().ok()?.elapsed().unwrap_or_default(),
                    metadata.len(),
                    entry.path(),
                ))
            })
            .collect();
        files.sort();
        let mut total = 0;
        for (age, size, path) in files {
            total += size;
            if age > UNUSED_FOR || total > MAX_BYTES {
                // A process that has it mapped keeps it; one that fails here leaves it for the next.
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// The same for two engines only if they make the same code.
fn fingerprint(engine: &Engine) -> Vec<u8> {
    struct Collect(Vec<u8>);
    impl Hasher for Collect {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            0
        }
    }
    let mut settings = Collect(Vec::new());
    engine.precompile_compatibility_hash().hash(&mut settings);
    settings.0
}

fn checksum(name: &str) -> crc32fast::Hasher {
    let mut sum = crc32fast::Hasher::new();
    sum.update(name.as_bytes());
    sum
}

fn read(engine: &Engine, path: &Path, name: &str) -> Option<Component> {
    let mut file = File::open(path).ok()?;
    if let Err(error) = verify(&mut file, name) {
        tracing::warn!("replacing the damaged cache entry {}: {error}", path.display());
        let _ = fs::remove_file(path);
        return None;
    }
    if file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > DAY) {
        let _ = file.set_modified(SystemTime::now());
    }
    #[expect(unsafe_code)]
    // SAFETY: the artifact is native code, so it must be one that wasmtime made. Only this user can
    // write to the directory, no handle reaches it, the checksum rules out damage, and Haft
    // replaces an entry only by renaming another whole one over it.
    unsafe { Component::deserialize_file(engine, path) }.ok()
}

fn verify(file: &mut File, name: &str) -> io::Result<()> {
    let size = file.metadata()?.len().saturating_sub(4);
    let sum = sum_of(file, name, size)?;
    let mut stored = [0; 4];
    file.read_exact(&mut stored)?;
    if stored == sum { Ok(()) } else { Err(io::Error::other("its checksum is wrong")) }
}

/// Reads through a buffer, since checking the mapping would make every page of it resident.
fn sum_of(file: &mut impl Read, name: &str, mut left: u64) -> io::Result<[u8; 4]> {
    let mut sum = checksum(name);
    let mut buffer = vec![0; BUFFER];
    while left > 0 {
        let length = left.min(buffer.len() as u64) as usize;
        file.read_exact(&mut buffer[..length])?;
        sum.update(&buffer[..length]);
        left -= length as u64;
    }
    Ok(sum.finalize().to_le_bytes())
}
