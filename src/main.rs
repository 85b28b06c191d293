//! The `kubectl applyset` plugin.

fn main() {}
