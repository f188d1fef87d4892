//! Some decoders panic on a damaged file. That must be an error like any other.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use sortal_core::{Error, Result};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs another crate's decoder, which must not be used again after an error.
pub fn decoding<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |details| {
            if !IS_GUARDED.get() {
                report(details)
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(job));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|_| Err(Error::input("the file is damaged").help("save or copy it again")))
}
