//! A pretrained network's vectors, kept on disk by the input that went in, of whatever kind. The cache only ever
//! saves time: whatever goes wrong with it is a miss.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use serde::Serialize;
use sortal_core::{Context, archive};

use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

/// Each has an even part of the limit, so that keeping to it never lists the whole cache.
const SHELVES: usize = 256;
const USUAL_MEGABYTES: u64 = 1024;
const DISK_BLOCK: u64 = 4096;

/// The folder that `SORTAL_CACHE` names, or else Sortal's in the user's own cache.
pub fn usual_cache() -> Option<PathBuf> {
    let named = std::env::var_os("SORTAL_CACHE").filter(|path| !path.is_empty());
    named.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("sortal")))
}

pub struct Cache {
    folder: PathBuf,
    /// Of the weights, and of all else but the input that changes a vector.
    maker: Xxh3,
    has_grown: [AtomicBool; SHELVES],
}

/// Makes a folder that only its owner can enter.
fn make_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // This also fails for a folder that someone else has put there.
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

impl Cache {
    pub fn open(network: &impl Serialize, context: &Context) -> Option<Self> {
        let folder = context.cache()?.join("sortal-features");
        let mut maker = Xxh3::new();
        let machine = format!("{:?} {} {}", context.device(), std::env::consts::ARCH, sortal_core::kernels::lanes());
        maker.update(&archive::digest(&(network, machine, env!("CARGO_PKG_VERSION"))).ok()?);
        make_private(&folder).ok().map(|()| Self { folder, maker, has_grown: std::array::from_fn(|_| false.into()) })
    }

    /// Whether so many vectors are within its limit, which it otherwise keeps to only when it closes.
    pub fn can_hold(vectors: usize, len: usize) -> bool {
        vectors as u64 * (4 * len as u64 + 8).next_multiple_of(DISK_BLOCK) <= limit()
    }

    /// Of a network's input, such as pixels or token ids.
    pub fn key(&self, input: &[impl bytemuck::Pod]) -> u128 {
        let mut hash = self.maker.clone();
        hash.update(bytemuck::cast_slice(input));
        hash.digest128()
    }

    fn shelf(&self, shelf: usize) -> PathBuf {
        self.folder.join(format!("{shelf:02x}"))
    }

    fn path(&self, key: u128) -> PathBuf {
        self.shelf(key as usize % SHELVES).join(format!("{key:032x}"))
    }

    pub fn get(&self, key: u128, len: usize) -> Option<Vec<f32>> {
        let bytes = fs::read(self.path(key)).ok()?;
        let (vector, sum) = bytes.split_last_chunk().filter(|(vector, _)| vector.len() == 4 * len)?;
        drop(File::options().write(true).open(self.path(key)).and_then(|file| file.set_modified(SystemTime::now())));
        (*sum == checksum(key, vector)).then(|| bytemuck::pod_collect_to_vec(vector))
    }

    pub fn put(&self, key: u128, vector: &[f32]) {
        let shelf = key as usize % SHELVES;
        let bytes = bytemuck::cast_slice(vector);
        let write = || -> io::Result<()> {
            fs::create_dir_all(self.shelf(shelf))?;
            let mut file = tempfile::NamedTempFile::new_in(self.shelf(shelf))?;
            file.write_all(&[bytes, &checksum(key, bytes)].concat())?;
            Ok(file.persist(self.path(key)).map(drop)?)
        };
        self.has_grown[shelf].fetch_or(write().is_ok(), Ordering::Relaxed);
    }

    /// Removes what was used longest ago, until the shelf holds at most `limit` bytes.
    fn trim(&self, shelf: usize, limit: u64) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len().next_multiple_of(DISK_BLOCK), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(self.shelf(shelf))?.flatten().filter_map(describe).collect();
        files.sort();
        let mut held = 0;
        for (_, size, path) in files.iter().rev() {
            held += size;
            if held > limit {
                drop(fs::remove_file(path));
            }
        }
        Ok(())
    }
}

/// In bytes.
fn limit() -> u64 {
    let megabytes = std::env::var("SORTAL_CACHE_MB").ok().and_then(|text| text.parse().ok());
    megabytes.unwrap_or(USUAL_MEGABYTES).saturating_mul(1 << 20)
}

fn checksum(key: u128, bytes: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(bytes, key as u64).to_le_bytes()
}

impl Drop for Cache {
    fn drop(&mut self) {
        for shelf in (0..SHELVES).filter(|&shelf| self.has_grown[shelf].load(Ordering::Relaxed)) {
            drop(self.trim(shelf, limit() / SHELVES as u64));
        }
    }
}
