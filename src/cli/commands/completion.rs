//! `completion`: its arguments and its output.

use clap::Args;
use clap_complete::env::Shells;

use crate::cli::{Exit, console};

/// Set by the scripts that `completion` prints, when they call back.
pub const VARIABLE: &str = "KUBECTL_APPLYSET_COMPLETE";

/// Print a completion script for the program kubectl-applyset
///
/// To complete `kubectl applyset` itself, kubectl needs a program named kubectl_complete-applyset on the PATH:
/// `completion kubectl` prints it.
#[derive(Args)]
#[command(after_help = "\
Examples:
  source <(kubectl applyset completion bash)
  kubectl applyset completion fish | source

  # For `kubectl applyset <TAB>`, in any shell where kubectl completes
  kubectl applyset completion kubectl > ~/.local/bin/kubectl_complete-applyset
  chmod +x ~/.local/bin/kubectl_complete-applyset")]
pub struct CompletionCommand {
    /// What to print the script for
    #[arg(value_parser = ["bash", "zsh", "fish", "powershell", "kubectl"])]
    shell: String,
}

impl CompletionCommand {
    pub(super) fn run(self) -> Option<Exit> {
        const PROGRAM: &str = "kubectl-applyset";
        let mut script = Vec::new();
        match Shells::builtins().completer(&self.shell) {
            Some(shell) => shell.write_registration(VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script).ok()?,
            None => script.extend(include_bytes!("../../../scripts/kubectl_complete-applyset")),
        }
        console::document(&String::from_utf8_lossy(&script));
        Some(Exit::Success)
    }
}
