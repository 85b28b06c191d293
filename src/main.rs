//! The `kubectl applyset` plugin. It uses nothing of the library but its public API.

mod cli;

/// A run makes many small allocations on several threads, at which the allocator of the static Linux builds is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::entry::main()
}
