//! Outputs that are written whole or not at all, and never over something that matters.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use same_file::Handle;
use sortal_core::{Error, Result, archive};
use tempfile::TempPath;

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the temporary files of all outputs in progress, for a process that is about to exit
/// without unwinding. No output can be begun or finished while the result is held.
pub fn discard_unfinished_outputs() -> impl Sized {
    let paths = unfinished();
    paths.iter().for_each(|path| drop(fs::remove_file(path)));
    paths
}

/// A path that may be written. Making one before the work finds a bad path early.
pub struct Destination {
    shown: PathBuf,
    /// With links followed, so that a link is written through and not replaced.
    resolved: PathBuf,
}

impl Destination {
    /// A path that the user named: it is replaced, unless it is one of the `inputs`.
    pub fn named(path: impl AsRef<Path>, inputs: &[&Path]) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |message: &str, remedy: &str| Err(Error::input(message).at(path.display()).help(remedy));
        let is_input = |input: &&Path| match input.canonicalize().ok().zip(path.canonicalize().ok()) {
            _ if *input == Path::new("-") => path.is_file() && Handle::stdin().ok() == Handle::from_path(path).ok(),
            Some((input, output)) if input.is_dir() => output.starts_with(input) && crate::read::is_document(&output),
            Some((input, output)) => output.is_file() && same_file::is_same_file(input, output).unwrap_or(false),
            None => false,
        };
        if inputs.iter().any(is_input) {
            return refuse("this output is also an input", "name another file to write");
        }
        // A table or a link can make any picture an input, and Sortal writes none.
        if crate::read::is_picture_file(path) {
            return refuse("this output is a picture, which may be an input", "name another file to write");
        }
        let Some(name) =
            path.file_name().filter(|_| !path.is_dir() && !path.to_string_lossy().ends_with(std::path::is_separator))
        else {
            return refuse("this is a folder", "name a file to write");
        };
        let Ok(folder) =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).canonicalize()
        else {
            return refuse("its folder does not exist", "create the folder, or name another file");
        };
        let destination = Self { shown: path.into(), resolved: path.canonicalize().unwrap_or(folder.join(name)) };
        if !destination.is_stream() {
            destination.create()?;
        }
        Ok(destination)
    }

    /// A path that the user did not name: it is replaced only if Sortal wrote what is there.
    pub fn implied(path: impl AsRef<Path>, inputs: &[&Path]) -> Result<Self> {
        let path = path.as_ref();
        let mut head = Vec::new();
        let is_ours = path.is_file()
            && File::open(path).and_then(|file| file.take(256).read_to_end(&mut head)).is_ok()
            && (archive::is_archive(&head) || crate::report::is_report(&head));
        if path.exists() && !is_ours {
            let error = Error::input("Sortal did not write this file, and will not replace it").at(path.display());
            return Err(error.help("move it away, or choose another name with -o"));
        }
        Self::named(path, inputs)
    }

    pub fn path(&self) -> &Path {
        &self.shown
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.resolved == other.resolved && !self.is_stream()
    }

    /// A device or a pipe, which can only be written in place.
    pub fn is_stream(&self) -> bool {
        self.shown.metadata().is_ok_and(|metadata| !metadata.is_file())
    }

    /// Begins to write. Nothing changes at the path until [`Output::finish`].
    pub fn create(&self) -> Result<Output> {
        self.open().map_err(|cause| Error::io(&self.shown, cause))
    }

    fn open(&self) -> io::Result<Output> {
        let output = |file: File, temporary| Output {
            file: BufWriter::new(file),
            temporary,
            shown: self.shown.clone(),
            resolved: self.resolved.clone(),
        };
        if self.is_stream() {
            return Ok(output(File::create(&self.shown)?, None));
        }
        let mut unfinished = unfinished();
        let folder = self.resolved.parent().unwrap_or(Path::new("."));
        let (file, temporary) =
            tempfile::Builder::new().prefix(".sortal-").make_in(folder, |path| File::create_new(path))?.into_parts();
        if let Ok(existing) = self.resolved.metadata() {
            file.set_permissions(existing.permissions())?;
        }
        unfinished.push(temporary.to_path_buf());
        Ok(output(file, Some(temporary)))
    }

    /// Writes `bytes` up to the last step, so that several files can be put in place together.
    pub fn stage(&self, bytes: &[u8]) -> Result<Output> {
        let mut output = self.create()?;
        output.write_all(bytes).and_then(|()| output.flush()).map_err(|cause| Error::io(&self.shown, cause))?;
        Ok(output)
    }

    pub fn replace_with(&self, bytes: &[u8]) -> Result<()> {
        self.stage(bytes)?.finish()
    }
}

/// A file being written. Dropping it leaves the earlier file as it was.
pub struct Output {
    file: BufWriter<File>,
    temporary: Option<TempPath>,
    shown: PathBuf,
    resolved: PathBuf,
}

impl Output {
    /// Puts the file in place.
    pub fn finish(mut self) -> Result<()> {
        let mut put_in_place = || -> io::Result<()> {
            self.file.flush()?;
            let Some(temporary) = &self.temporary else { return Ok(()) };
            self.file.get_ref().sync_all()?;
            let _no_exit_meanwhile = unfinished();
            fs::rename(temporary, &self.resolved)
        };
        put_in_place().map_err(|cause| Error::io(&self.shown, cause))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some(temporary) = self.temporary.take() {
            unfinished().retain(|path| **path != *temporary);
        }
    }
}
