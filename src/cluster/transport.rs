//! What an error of the client means for the request.

use std::{error::Error as StdError, io, iter};

use crate::object::{ClientError, Failure};

fn chain<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // `io::Error::source` skips the error that it wraps.
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped as &(dyn StdError + 'static)),
        None => error.source(),
    })
}

/// The connection broke while the reply was on its way.
pub(super) fn broken(error: kube::Error) -> Failure {
    let innermost = chain(&error).last().map(ToString::to_string).unwrap_or_default();
    Failure::Broken(ClientError::caused_by(innermost, error))
}

/// No reply came.
pub(super) fn unanswered(error: kube::Error) -> Failure {
    use io::ErrorKind::{
        ConnectionRefused, HostUnreachable, InvalidData, NetworkUnreachable, NotConnected, PermissionDenied, TimedOut,
    };
    if matches!(error, kube::Error::Auth(_)) {
        return Failure::Permanent(ClientError::caused_by(error.to_string(), error));
    }
    let known = chain(&error).filter_map(|error| error.downcast_ref::<io::Error>()).find_map(|error| {
        let class: fn(ClientError) -> Failure = match error.kind() {
            PermissionDenied | InvalidData => Failure::Permanent,
            ConnectionRefused | HostUnreachable | NetworkUnreachable | NotConnected | TimedOut => Failure::Unreachable,
            _ => return None,
        };
        Some((class, error.to_string()))
    });
    match known {
        Some((class, text)) => class(ClientError::caused_by(text, error)),
        None => broken(error),
    }
}
