//! A failed allocation aborts a Rust program, so large ones are asked for beforehand.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

use crate::{Error, ErrorKind, Result};

const REMEDY: &str = "use fewer rows or columns, or a machine with more memory";

thread_local! {
    static IS_ASKING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Fails unless the system would grant this much more. Nothing is touched, so asking is quick.
pub fn check(bytes: u64) -> Result<()> {
    IS_ASKING.set(true);
    let mut probe = Vec::<u8>::new();
    let is_granted = usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    // An allocation that is never used could be optimised away.
    drop(std::hint::black_box(probe));
    IS_ASKING.set(false);
    if is_granted {
        return Ok(());
    }
    let message =
        format!("this needs about {:.1} GiB more memory, which cannot be had", bytes as f64 / f64::from(1 << 30));
    Err(Error::new(ErrorKind::Io(io::ErrorKind::OutOfMemory), message).help(REMEDY))
}

/// The system's allocator, for a program of its own. Where an allocation fails that was not asked for
/// beforehand, it ends with a message and the status of any other error.
pub struct ExitWhenFull;

fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && !IS_ASKING.get() {
        // Neither allocates.
        drop(writeln!(io::stderr(), "error: there is not enough memory\n  help: {REMEDY}"));
        std::process::exit(2);
    }
    memory
}

// SAFETY: every call goes to `System` unchanged, and nothing here unwinds.
unsafe impl GlobalAlloc for ExitWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
