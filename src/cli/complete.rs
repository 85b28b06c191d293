//! Completion, for shells and for kubectl, with the names of the sets that exist.

use std::{
    ffi::{OsStr, OsString},
    time::Duration,
};

use clap::{CommandFactory, FromArgMatches};
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate, engine};
use kubectl_applyset::{Engine, ObjectRef, SetRef, SetSummary};

use super::{
    commands::{completion::VARIABLE, root::Cli},
    connection::{Connection, ConnectionArgs},
    console,
};

/// The command line, in which each argument whose value is called `SET` completes to the names of sets.
fn command() -> clap::Command {
    Cli::command().mut_subcommands(|command| {
        command.mut_args(|arg| match arg.get_value_names() {
            Some([name]) if name.starts_with("SET") => arg.add(ArgValueCompleter::new(set_names)),
            _ => arg,
        })
    })
}

/// Prints the candidates and returns true, if this process was started to complete a command line.
pub fn answer() -> bool {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let folder = std::env::current_dir().ok();
    if arguments.get(1).is_none_or(|first| first != "__complete") {
        return CompleteEnv::with_factory(command)
            .var(VARIABLE)
            .try_complete(arguments, folder.as_deref())
            .unwrap_or(true);
    }
    let mut words = arguments[1..].to_vec();
    if words.len() == 1 {
        words.push(OsString::new());
    }
    let last = words.len() - 1;
    let candidates = engine::complete(&mut command(), words.clone(), last, folder.as_deref()).unwrap_or_default();
    let typed = words[last].to_string_lossy();
    // kubectl's scripts complete only what follows the `=` of a flag.
    let flag = typed.find('=').filter(|_| typed.starts_with('-')).map_or("", |end| &typed[..=end]);
    let values = candidates
        .iter()
        .filter(|candidate| !candidate.is_hide_set())
        .map(|candidate| candidate.get_value().to_string_lossy());
    let values: Vec<_> = values.filter(|value| typed.starts_with('-') || !value.starts_with('-')).collect();
    for value in &values {
        console::print(console::PLAIN, value.strip_prefix(flag).unwrap_or(value));
    }
    // kubectl's directives: 4 is "offer no files of your own", and 2 "add no space", so that a folder can be entered.
    console::out(if values.iter().any(|value| value.ends_with('/')) { ":6" } else { ":4" });
    true
}

/// The `SET` argument that names the set of `parent`, among `sets`.
fn set_name(parent: &ObjectRef, sets: &[SetSummary]) -> String {
    if parent.group_kind.to_string() != "Secret" {
        return parent.short();
    }
    let bare = SetRef::from(parent).release_name().to_owned();
    let is_taken = sets.iter().any(|set| set.parent.group_kind == parent.group_kind && set.parent.name == bare);
    if is_taken { parent.name.clone() } else { bare }
}

/// The sets in the cluster and namespace that the command line so far selects. Any failure gives none.
fn set_names(typed: &OsStr) -> Vec<CompletionCandidate> {
    let words = std::env::args_os().skip_while(|word| word != "__complete" && word != "--");
    let words = words
        .enumerate()
        .filter(|(index, word)| !word.is_empty() && (*index != 1 || std::env::var_os(VARIABLE).is_none()));
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(words.map(|(_, word)| word));
    let flags = matches.ok().and_then(|matches| ConnectionArgs::from_arg_matches(&matches).ok());
    let list = async {
        let client = Connection::open(&flags?).await.ok()?.client;
        Engine::new(client.clone()).list(Some(client.default_namespace())).await.ok()
    };
    let listing = super::runtime()
        .ok()
        .and_then(|runtime| runtime.block_on(async { tokio::time::timeout(Duration::from_secs(3), list).await.ok()? }));
    let sets = listing.map(|listing| listing.sets).unwrap_or_default();
    let names = sets.iter().map(|set| set_name(&set.parent, &sets));
    names.filter(|name| name.starts_with(&*typed.to_string_lossy())).map(CompletionCandidate::new).collect()
}
