//! The `kubectl applyset` plugin. It uses nothing of the library but its public API.

mod cli;

/// A run makes many small allocations on several threads, and musl, which the Linux releases use, is slow at that.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::entry::main()
}
