//! A key-value store on disk, for compiled programs and tuning results.
//!
//! An entry is one file that holds a checksum, its whole key and its value, and is renamed into place. So a
//! file that is damaged, half written or there by a collision is a miss, and every failure costs only time.

use crate::variable;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    variable("HETDSL_CACHE_DIR").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("hetdsl")))
});

pub(crate) fn load(key: &[&str]) -> Option<Vec<u8>> {
    let key = join(key);
    let file = fs::read(place(&key)?).ok()?;
    let (checksum, entry) = file.split_first_chunk()?;
    (u64::from_le_bytes(*checksum) == hash(entry)).then_some(entry.strip_prefix(&key[..])?.to_vec())
}

pub(crate) fn store(key: &[&str], value: &[u8]) {
    static WRITTEN: AtomicU64 = AtomicU64::new(0);
    let key = join(key);
    let (Some(folder), Some(path)) = (&*FOLDER, place(&key)) else { return };
    let entry = [&key, value].concat();
    let draft = path.with_extension(format!("{}-{}.tmp", std::process::id(), WRITTEN.fetch_add(1, Relaxed)));
    let written = fs::create_dir_all(folder)
        .and_then(|()| fs::write(&draft, [&hash(&entry).to_le_bytes()[..], &entry].concat()))
        .and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(draft);
    }
}

/// Lengths keep the parts apart, and keep one key from being the start of another.
fn join(parts: &[&str]) -> Vec<u8> {
    let body: String = parts.iter().map(|section| format!("{}:{section}\n", section.len())).collect();
    format!("hetdsl {} {}\n{body}", env!("CARGO_PKG_VERSION"), parts.len()).into_bytes()
}

fn place(key: &[u8]) -> Option<PathBuf> {
    Some(FOLDER.as_ref()?.join(format!("{:016x}.bin", hash(key))))
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}
