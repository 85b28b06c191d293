//! The `kubectl applyset` plugin. It uses nothing of the library but its public API.

mod cli;

fn main() -> std::process::ExitCode {
    cli::entry::main()
}
