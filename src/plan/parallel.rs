//! Shares pure work among the cores.

use std::{num::NonZero, panic::resume_unwind, thread};

/// Fewer items than this are not worth a thread.
const LEAST_SHARE: usize = 200;

/// The results of `work`, in the order of `items`.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = if items.len() > LEAST_SHARE { thread::available_parallelism().map_or(1, NonZero::get) } else { 1 };
    let mut shares = items.chunks(items.len().div_ceil(cores).max(LEAST_SHARE));
    let run = &|share: &[T]| Vec::from_iter(share.iter().map(&work));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others =
            Vec::from_iter(shares.map(|share| (share, thread::Builder::new().spawn_scoped(scope, move || run(share)))));
        let mut results = run(own);
        for (share, thread) in others {
            results.extend(match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => run(share),
            });
        }
        results
    })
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
