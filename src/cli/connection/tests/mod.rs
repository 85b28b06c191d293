//! What needs no control plane. `tests/cluster/connection.rs` compares the rest with kubectl.

mod resolution;
mod server;
mod transport;

use std::time::Duration;

use clap::Parser;

use super::{ConnectionArgs, parse_duration};

fn flags(line: &str) -> ConnectionArgs {
    #[derive(Parser)]
    struct Program {
        #[command(flatten)]
        connection: ConnectionArgs,
    }
    Program::try_parse_from(["program"].into_iter().chain(line.split_whitespace())).unwrap().connection
}

#[test]
fn durations_take_go_units_or_bare_seconds() {
    for (text, millis) in [("90s", 90_000), ("1h30m", 5_400_000), ("500ms", 500), ("1.5s", 1500), ("7", 7000), ("0", 0)]
    {
        assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
}

#[test]
fn malformed_negative_and_endless_durations_are_refused() {
    for text in ["", "+", "s", "1d", "1.5", "-1s", "-1", "1 s", "18446744073709551615", "9999999h"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn a_boolean_flag_takes_its_value_only_after_an_equals_sign() {
    assert_eq!(flags("--insecure-skip-tls-verify -n x").insecure_skip_tls_verify, Some(true));
    assert_eq!(flags("--insecure-skip-tls-verify=false").insecure_skip_tls_verify, Some(false));
}
