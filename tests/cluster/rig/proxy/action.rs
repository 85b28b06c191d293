//! What a proxy can do with a request.

use std::time::Duration;

use serde_json::Value;

use crate::rig::Sandbox;

type Callback = Box<dyn FnOnce(&Sandbox) + Send>;

/// A rule's decision. Those that signal a program mean the one last started `.via()` the proxy.
pub enum Action {
    /// Forward it.
    Pass,
    /// Answer with a Status of this code and message, and perhaps a Retry-After in seconds. The server sees nothing.
    Status(u16, String, Option<u32>),
    /// Answer with this code and JSON. The server sees nothing.
    Reply(u16, Value),
    /// Answer with 200 and this text. The server sees nothing.
    Text(String),
    /// Answer with a 307 to this location. The server sees nothing.
    Redirect(String),
    /// Like [`Action::Reply`], after this long. Other requests go on meanwhile.
    SlowReply(Duration, u16, Value),
    /// Drop the connection (with HTTP/2, all the requests on it). The server sees nothing.
    Reset,
    /// Forward it, then drop the connection.
    LoseReply,
    /// Never answer. The server sees nothing.
    Hang,
    /// Forward it after this long, even if the client has gone by then.
    Delay(Duration),
    /// Forward it, and break the reply after this many bytes of its body.
    Cut(usize),
    /// Forward it, and end the reply cleanly after this long, as a server ends a watch.
    Close(Duration),
    /// Kill the program. The server sees nothing.
    KillBefore,
    /// Forward it, and kill the program before it hears the answer.
    KillAfter,
    /// Forward it, and send the program this signal before it hears the answer.
    Signal(&'static str),
    /// See [`Action::edit`].
    Edit(Box<dyn FnOnce(&mut Value) + Send>),
    /// See [`Action::before`].
    Before(Callback),
    /// See [`Action::then`].
    Then(Callback),
}

impl Action {
    /// [`Action::Status`] without a Retry-After.
    pub fn status(code: u16, message: &str) -> Self {
        Self::Status(code, message.to_owned(), None)
    }

    /// Change the request's body, then forward it.
    pub fn edit(change: impl FnOnce(&mut Value) + Send + 'static) -> Self {
        Self::Edit(Box::new(change))
    }

    /// Run `step`, then forward it. The step may block for as long as it likes: other requests go on.
    pub fn before<T>(step: impl FnOnce(&Sandbox) -> T + Send + 'static) -> Self {
        Self::Before(Box::new(|sandbox| drop(step(sandbox))))
    }

    /// Forward it, and run `step` before the client hears the answer. Other requests go on meanwhile.
    pub fn then<T>(step: impl FnOnce(&Sandbox) -> T + Send + 'static) -> Self {
        Self::Then(Box::new(|sandbox| drop(step(sandbox))))
    }
}
