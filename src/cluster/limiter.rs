//! Bounds the requests in flight. The bound halves when the server pushes back, and then creeps up again.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

pub(super) struct Limiter {
    permits: Semaphore,
    most: usize,
    state: Mutex<State>,
}

struct State {
    limit: usize,
    /// Permits to retire as they come back.
    excess: usize,
    successes: usize,
    slowed: Option<Instant>,
}

/// Requests that were in flight together fail together, and count as one signal.
const ONE_SIGNAL: Duration = Duration::from_millis(250);
const SUCCESSES_PER_STEP: usize = 4;

impl Limiter {
    pub fn new(most: usize) -> Self {
        let state = State { limit: most, excess: 0, successes: 0, slowed: None };
        Self { permits: Semaphore::new(most), most, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        loop {
            let permit = self.permits.acquire().await.ok()?;
            let mut state = self.state();
            if state.excess == 0 {
                return Some(permit);
            }
            state.excess -= 1;
            permit.forget();
        }
    }

    pub fn slow_down(&self) {
        let mut state = self.state();
        if state.slowed.is_none_or(|slowed| slowed.elapsed() > ONE_SIGNAL) {
            let half = state.limit / 2;
            *state = State {
                limit: state.limit - half,
                excess: state.excess + half,
                successes: 0,
                slowed: Some(Instant::now()),
            };
        }
    }

    pub fn speed_up(&self) {
        let mut state = self.state();
        state.successes += 1;
        if state.limit < self.most && state.successes.is_multiple_of(SUCCESSES_PER_STEP) {
            state.limit += 1;
            self.permits.add_permits(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn capacity(limiter: &Limiter) -> usize {
        Vec::from_iter(std::iter::from_fn(|| limiter.admit().now_or_never())).len()
    }

    #[test]
    fn push_back_halves_the_bound_and_success_restores_it() {
        let limiter = Limiter::new(8);
        limiter.slow_down();
        assert_eq!(capacity(&limiter), 4);
        (0..100).for_each(|_| limiter.speed_up());
        assert_eq!(capacity(&limiter), 8);
    }
}
