//! Shares pure work among the cores.

use std::{
    num::NonZero,
    panic::resume_unwind,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

/// Fewer items than this are not worth a thread.
const LEAST_SHARE: usize = 200;
/// How many items a thread takes at once. Items differ in cost, and so do the cores in how busy they are.
const BATCH: usize = 16;

/// The results of `work`, in the order of `items`.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = if items.len() > LEAST_SHARE { thread::available_parallelism().map_or(1, NonZero::get) } else { 1 };
    let taken = AtomicUsize::new(0);
    let next = || items.chunks(BATCH).enumerate().nth(taken.fetch_add(1, Ordering::Relaxed));
    let run = || {
        let batches = std::iter::from_fn(next);
        Vec::from_iter(batches.map(|(place, batch)| (place, Vec::from_iter(batch.iter().map(&work)))))
    };
    let mut batches = thread::scope(|scope| {
        // What a thread that cannot be started would have taken goes to the others.
        let start = |_| thread::Builder::new().spawn_scoped(scope, run).ok();
        let others = Vec::from_iter((1..cores.min(items.len().div_ceil(LEAST_SHARE))).filter_map(start));
        let mut batches = run();
        batches.extend(others.into_iter().flat_map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic))));
        batches
    });
    batches.sort_by_key(|(place, _)| *place);
    batches.into_iter().flat_map(|(_, results)| results).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_results_keep_their_order() {
        for count in [0, 1, 201, 1001] {
            assert_eq!(super::map(&Vec::from_iter(0..count), |number| number + 1), Vec::from_iter(1..=count));
        }
    }
}
