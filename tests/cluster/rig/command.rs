//! Setting up a program to run in a sandbox, where it can reach no cluster but the rig's.

use std::{env::join_paths, ffi::OsStr, path::Path, process::Command};

use super::{Input, Output, Proxy, Running, Sandbox, User, control_plane::TOOLS, proxy::Route};

const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-applyset");

impl Sandbox {
    /// The plugin, with arguments split as a shell would.
    pub fn plugin(&self, args: &str) -> Cmd {
        self.program(PLUGIN, args)
    }

    /// The real kubectl, with ApplySets switched on and the plugin on its `PATH`.
    pub fn kubectl(&self, args: &str) -> Cmd {
        self.program(TOOLS.join("kubectl"), args).env("KUBECTL_APPLYSET", "true")
    }

    /// The plugin's `apply set -f -`. The parent is `secret/set`.
    pub fn apply(&self, manifests: impl Input) -> Cmd {
        self.plugin("apply set -f -").stdin(manifests)
    }

    /// kubectl's own apply and prune of the same set.
    pub fn kubectl_apply_set(&self, manifests: impl Input) -> Cmd {
        self.kubectl(&format!("apply --server-side --prune --applyset=set -n {} -f -", self.ns)).stdin(manifests)
    }

    /// Any other program, in the same surroundings.
    pub fn program(&self, program: impl AsRef<OsStr>, args: &str) -> Cmd {
        let path = [Path::new(PLUGIN).parent().unwrap(), &TOOLS, Path::new("/usr/bin"), Path::new("/bin")];
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.home()).env("PATH", join_paths(path).unwrap()).current_dir(self.dir());
        Cmd { sandbox: self.clone(), command, stdin: Vec::new(), user: "admin".to_owned(), route: None }.args(args)
    }
}

/// A program that is ready to run.
#[must_use = "nothing runs before .ok(), .fails(), .run() or .spawn()"]
pub struct Cmd {
    sandbox: Sandbox,
    command: Command,
    stdin: Vec<u8>,
    user: String,
    route: Option<Route>,
}

impl Cmd {
    /// One more argument, as it is.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    /// More arguments, split as a shell would.
    pub fn args(mut self, args: &str) -> Self {
        self.command.args(shlex::split(args).expect("unbalanced quotes"));
        self
    }

    /// Sets a variable. `KUBECONFIG` replaces the rig's own file.
    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn stdin(mut self, input: impl Input) -> Self {
        self.stdin = input.to_bytes();
        self
    }

    pub fn via(mut self, proxy: &Proxy) -> Self {
        self.route = Some(proxy.route());
        self
    }

    pub fn user(mut self, user: &User) -> Self {
        self.user.clone_from(&user.name);
        self
    }

    /// Starts the program.
    pub fn spawn(self) -> Running {
        let Self { sandbox, mut command, stdin, user, route } = self;
        if !command.get_envs().any(|(key, _)| key == "KUBECONFIG") {
            let url = route.as_ref().map_or(sandbox.plane.url(), |route| &route.url);
            let file = sandbox.home().join(format!("kubeconfig-{}", fastrand::u64(..)));
            std::fs::write(&file, sandbox.plane.kubeconfig(url, &user, &sandbox.ns).to_string()).unwrap();
            command.env("KUBECONFIG", file);
        }
        // Held across the start, so that the proxy can signal the program at its very first request.
        let mut program = route.as_ref().map(|route| route.program.lock().unwrap());
        let running = Running::start(command, stdin, sandbox);
        if let Some(program) = &mut program {
            **program = Some(running.process());
        }
        running
    }

    /// Runs the program to its end, whatever that is.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Runs the program, which must exit with 0.
    #[track_caller]
    pub fn ok(self) -> Output {
        self.run().exits(0)
    }

    /// Runs the program, which must exit with `code`.
    #[track_caller]
    pub fn fails(self, code: i32) -> Output {
        self.run().exits(code)
    }
}
