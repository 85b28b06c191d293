//! A program while it runs, and what it leaves.

use std::{
    fmt,
    io::{Read, Write},
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use super::{Sandbox, waiting::poll};

/// A started program. It is killed on drop.
pub struct Running {
    command: String,
    process: Process,
    stdout: Capture,
    stderr: Capture,
    _surroundings: Sandbox,
}

impl Running {
    pub(super) fn start(mut command: Command, input: Vec<u8>, sandbox: Sandbox) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        let mut stdin = child.stdin.take().unwrap();
        // A program may end without reading its input.
        thread::spawn(move || stdin.write_all(&input).ok());
        Self {
            command: line,
            stdout: Capture::of(child.stdout.take().unwrap()),
            stderr: Capture::of(child.stderr.take().unwrap()),
            process: Process(Arc::new(Mutex::new(child))),
            _surroundings: sandbox,
        }
    }

    pub(super) fn process(&self) -> Process {
        self.process.clone()
    }

    /// Sends `INT`, `TERM`, `KILL`, `STOP` or `CONT`, unless the program has ended.
    pub fn signal(&self, name: &str) -> &Self {
        self.process.signal(name);
        self
    }

    pub fn is_running(&self) -> bool {
        self.process.code().is_none()
    }

    /// Waits until stdout or stderr holds `text`. Fails if the program ends without it.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) -> &Self {
        poll(|| (self.is_over() || self.output().holds(text)).then_some(()));
        self.output().has(text);
        self
    }

    /// Waits for the program's end.
    #[track_caller]
    pub fn wait(self) -> Output {
        assert!(poll(|| self.is_over().then_some(())).is_some(), "timed out waiting for\n{}", self.output());
        self.output()
    }

    fn is_over(&self) -> bool {
        !self.is_running() && self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }

    fn output(&self) -> Output {
        let code = self.process.code().unwrap_or(-1);
        Output { code, stdout: self.stdout.text(), stderr: self.stderr.text(), command: self.command.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.process.kill();
    }
}

/// A child process. The lock keeps it from being reaped, and its id from being reused, while it is signalled.
#[derive(Clone)]
pub struct Process(Arc<Mutex<Child>>);

impl Process {
    pub fn signal(&self, name: &str) {
        let mut child = self.0.lock().unwrap();
        if child.try_wait().unwrap().is_none() {
            let sent = Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", child.id())).status();
            drop(child);
            assert!(sent.unwrap().success(), "could not send {name}");
        }
    }

    /// Returns once the process is dead.
    pub fn kill(&self) {
        let mut child = self.0.lock().unwrap();
        child.kill().and_then(|()| child.wait()).ok();
    }

    fn code(&self) -> Option<i32> {
        let status = self.0.lock().unwrap().try_wait().unwrap()?;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sink.lock().unwrap().extend_from_slice(&buffer[..count]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// What a program printed, and how it ended.
#[derive(Clone, Debug)]
pub struct Output {
    /// As in a shell: 128 plus the signal's number if one ended it, so 137 for `KILL`.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Output {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code} from\n{self}");
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn has(self, text: impl AsRef<str>) -> Self {
        assert!(self.holds(text.as_ref()), "expected {:?} from\n{self}", text.as_ref());
        self
    }

    /// Asserts that neither stdout nor stderr holds `text`.
    #[track_caller]
    pub fn lacks(self, text: impl AsRef<str>) -> Self {
        assert!(!self.holds(text.as_ref()), "did not expect {:?} from\n{self}", text.as_ref());
        self
    }

    fn holds(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, stdout, stderr, command } = self;
        write!(f, "$ {command}\n--- stdout\n{stdout}--- stderr\n{stderr}--- exit code {code}")
    }
}
