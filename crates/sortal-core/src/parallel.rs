//! Parallel maps for tasks of a microsecond or more.
//!
//! Rayon's `map` and `collect` are compiled several times over for each call, which is a large part of the build.
//! These share one loop, at the price of a lock and an indirect call for each item.

use std::sync::{Mutex, OnceLock};

use rayon::prelude::*;

use crate::Result;

fn for_each_index(count: usize, task: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(task);
}

/// The results are in the order of the items.
pub fn map<I: Send, T: Send>(items: impl IntoIterator<Item = I>, task: impl Fn(I) -> T + Sync) -> Vec<T> {
    let slots = Vec::from_iter(items.into_iter().map(|item| Mutex::new((Some(item), None))));
    for_each_index(slots.len(), &|index| {
        let (item, result) = &mut *slots[index].lock().expect("a slot is locked once");
        *result = item.take().map(&task);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// No task starts after one has failed.
pub fn try_map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    task: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let failure = OnceLock::new();
    let results = map(items, |item| {
        if failure.get().is_some() {
            return None;
        }
        task(item).map_err(|error| failure.set(error)).ok()
    });
    match failure.into_inner() {
        Some(error) => Err(error),
        None => Ok(results.into_iter().flatten().collect()),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::Error;

    #[test]
    fn results_keep_their_order() {
        let squares = Vec::from_iter((0..1000).map(|number| number * number));
        assert_eq!(map(0..1000, |number| number * number), squares);
        assert_eq!(try_map(0..1000, |number| Ok(number * number)).unwrap(), squares);
    }

    #[test]
    fn a_failure_spares_the_remaining_tasks() {
        let started = AtomicUsize::new(0);
        let failed = try_map(0..10_000, |_| {
            started.fetch_add(1, Ordering::Relaxed);
            Err::<(), _>(Error::input("no"))
        });
        assert!(failed.unwrap_err().to_string().contains("no"));
        assert!(started.into_inner() <= rayon::current_num_threads());
    }
}
