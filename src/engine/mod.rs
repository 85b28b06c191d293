//! The verbs, one a file, each of which only wires the layers together.

mod apply;
mod call;
#[cfg(feature = "charts")]
mod chart;
mod delete;
mod disband;
pub(crate) mod drift;
mod dry_run;
mod early_lock;
pub(crate) mod fsck;
pub(crate) mod history;
pub(crate) mod list;
mod migrate;
mod moving;
mod occasion;
mod opening;
pub(crate) mod owner;
mod place;
mod refusal;
mod release;
mod revision;
mod rollback;
mod saved;
pub(crate) mod status;
mod test;
mod transaction;
mod undo;
mod verbs;
pub(crate) mod view;

use std::{fmt, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use crate::{
    model::{Approval, OptionNames},
    report::{Event, Listener, Report},
    spec::Tooling,
};

/// Works on the sets of one cluster.
///
/// It keeps nothing between calls, so it can be cloned and called again and again, also concurrently. It needs a Tokio
/// runtime. Build the client with `default_retry` off, or kube's own retries hide failures from ours for minutes.
#[derive(Clone)]
pub struct Engine {
    client: kube::Client,
    server: Option<String>,
    field_manager: Option<String>,
    tooling: Tooling,
    concurrency: usize,
    request_timeout: Option<Duration>,
    lock_timeout: Duration,
    break_lock: bool,
    shown: Option<Arc<Approval>>,
    option_names: OptionNames,
    listener: Option<Listener>,
    cancellation: CancellationToken,
}

impl Engine {
    /// An engine with the same defaults as the command.
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            server: None,
            field_manager: None,
            tooling: Tooling::default(),
            concurrency: 64,
            request_timeout: None,
            lock_timeout: Duration::from_secs(300),
            break_lock: false,
            shown: None,
            option_names: OptionNames::default(),
            listener: None,
            cancellation: CancellationToken::new(),
        }
    }

    /// The manager of the members' fields. The default is `applyset` in a set that is stamped `kubectl-applyset`, and
    /// `kubectl` in any other.
    #[must_use]
    pub fn field_manager(self, name: impl Into<String>) -> Self {
        Self { field_manager: Some(name.into()), ..self }
    }

    /// The server's address. A saved plan records it, and goes by it where nothing else tells clusters apart.
    #[must_use]
    pub fn server(self, url: impl Into<String>) -> Self {
        Self { server: Some(url.into()), ..self }
    }

    /// Which tool the parents name.
    #[must_use]
    pub fn tooling(self, tooling: Tooling) -> Self {
        Self { tooling, ..self }
    }

    /// The most requests in flight, from 1 to 1,024. The default is 64; fewer are sent while the server pushes back.
    #[must_use]
    pub fn concurrency(self, requests: usize) -> Self {
        Self { concurrency: requests.clamp(1, 1024), ..self }
    }

    /// How long a request may be silent before it is sent again. The default starts at 15 seconds and doubles.
    #[must_use]
    pub fn request_timeout(self, timeout: Duration) -> Self {
        Self { request_timeout: Some(timeout), ..self }
    }

    /// How long to wait for another run's lock. The default is five minutes.
    #[must_use]
    pub fn lock_timeout(self, timeout: Duration) -> Self {
        Self { lock_timeout: timeout, ..self }
    }

    /// Takes another run's lock at once. That run stops writing when it next renews it.
    #[must_use]
    pub fn break_lock(self) -> Self {
        Self { break_lock: true, ..self }
    }

    /// Holds a call to what `preview`, the report of its dry run, has shown. A member that was added since stays. If an
    /// object that was shown has changed, the call fails with [`Outdated`](crate::ErrorKind::Outdated) before any write.
    #[must_use]
    pub fn only_as_shown(self, preview: &Report) -> Self {
        Self { shown: Some(preview.shown.clone().unwrap_or_default()), ..self }
    }

    /// Has messages use the caller's own names for options.
    ///
    /// A message names an option as its field or method between backticks, perhaps with a value: `deletion.force`,
    /// `adopt = All`. `rename` gets those two parts, and returns what to say instead, if anything.
    #[must_use]
    pub fn name_options(self, rename: impl Fn(&str, Option<&str>) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { option_names: OptionNames(Some(Arc::new(rename))), ..self }
    }

    /// Calls `listener` with each event as it happens. It must not block; to get a stream, send to a channel.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Stops a run when `token` is cancelled: it releases its lock and returns what it did in an error of the kind
    /// [`Cancelled`](crate::ErrorKind::Cancelled). Dropping the future is safe too, but leaves the lock to expire.
    #[must_use]
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        Self { cancellation: token, ..self }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("field_manager", &self.field_manager)
            .field("tooling", &self.tooling)
            .finish_non_exhaustive()
    }
}
