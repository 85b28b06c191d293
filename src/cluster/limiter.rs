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
    state: Mutex<Bound>,
}

struct Bound {
    limit: usize,
    /// Permits to retire as they come back.
    excess: usize,
    /// When the limit last fell, and when it last moved at all.
    slowed: Instant,
    moved: Instant,
}

/// A server asks for ever longer pauses while it keeps refusing requests, so the bound is raised only rarely.
const BETWEEN_STEPS: Duration = Duration::from_secs(1);

impl Limiter {
    pub fn new(most: usize) -> Self {
        let state = Bound { limit: most, excess: 0, slowed: Instant::now(), moved: Instant::now() };
        Self { permits: Semaphore::new(most), most, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, Bound> {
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

    /// A request that was `admitted` before the limit last fell says nothing of the new limit.
    pub fn slow_down(&self, admitted: Instant) {
        let (mut state, now) = (self.state(), Instant::now());
        if admitted >= state.slowed {
            let half = state.limit / 2;
            *state = Bound { limit: state.limit - half, excess: state.excess + half, slowed: now, moved: now };
        }
    }

    pub fn speed_up(&self) {
        let mut state = self.state();
        if state.limit < self.most && state.moved.elapsed() >= BETWEEN_STEPS {
            let step = state.limit.div_ceil(2).min(self.most - state.limit);
            (state.limit, state.moved) = (state.limit + step, Instant::now());
            self.permits.add_permits(step);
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
    fn push_back_halves_the_bound_once_for_all_in_flight_and_calm_restores_it() {
        let limiter = Limiter::new(8);
        let earlier = Instant::now() - Duration::from_millis(1);
        limiter.slow_down(Instant::now());
        limiter.slow_down(earlier);
        assert_eq!(capacity(&limiter), 4);
        limiter.slow_down(Instant::now());
        let steps = [(); 5].map(|()| {
            limiter.state().moved -= BETWEEN_STEPS;
            limiter.speed_up();
            capacity(&limiter)
        });
        assert_eq!(steps, [3, 5, 8, 8, 8]);
    }
}
