//! A value that concurrent requests share, and that only one of them renews.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};

/// An I/O error that every waiting request can have a copy of.
#[derive(Clone, Debug)]
pub struct RenewalError {
    /// Decides whether the request is retried.
    pub kind: io::ErrorKind,
    pub message: String,
}

impl From<RenewalError> for io::Error {
    fn from(failure: RenewalError) -> Self {
        Self::new(failure.kind, failure.message)
    }
}

type Attempt<T> = Shared<BoxFuture<'static, Result<Arc<T>, RenewalError>>>;

/// Unlike a mutex around the value, this shares a failed renewal too, so 64 requests do not wait for 64 timeouts in
/// turn. A renewal also outlives the request that began it, so a login is not started twice.
pub struct Renewable<T>(Mutex<Option<Attempt<T>>>);

impl<T: Send + Sync + 'static> Renewable<T> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Returns the current value if it is `usable`. Otherwise joins the renewal in progress, or starts `renew`.
    pub async fn get<F>(
        &self,
        usable: impl FnOnce(&Arc<T>) -> bool,
        renew: impl FnOnce(Option<Arc<T>>) -> F,
    ) -> Result<Arc<T>, RenewalError>
    where
        F: Future<Output = Result<T, RenewalError>> + Send + 'static,
    {
        let attempt = {
            let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            match latest.as_ref().map(|attempt| (attempt, attempt.peek())) {
                Some((_, Some(Ok(value)))) if usable(value) => return Ok(Arc::clone(value)),
                Some((under_way, None)) => under_way.clone(),
                finished => {
                    let previous = finished.and_then(|(_, outcome)| outcome?.clone().ok());
                    latest.insert(renew(previous).map(|outcome| outcome.map(Arc::new)).boxed().shared()).clone()
                }
            }
        };
        attempt.await
    }
}
