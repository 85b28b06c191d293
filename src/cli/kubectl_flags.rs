//! Accepts kubectl's spellings of flags, and suggests replacements for the kubectl flags that we do not have.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};

/// Parses `arguments`, taking `--flag=true` and `--flag=false` for every flag that has no value.
pub fn parse<T: clap::Parser>(arguments: impl Iterator<Item = OsString>) -> Result<T, clap::Error> {
    let mut arguments = normalize(arguments);
    loop {
        let error = match T::try_parse_from(&arguments) {
            Err(error) if error.kind() == ErrorKind::TooManyValues => error,
            parsed => return parsed,
        };
        let [flag, value] = [ContextKind::InvalidArg, ContextKind::InvalidValue]
            .map(|kind| error.get(kind).map(ToString::to_string).unwrap_or_default());
        let position = arguments.iter().position(|argument| *argument == *format!("{flag}={value}"));
        match (position, value.as_str()) {
            (Some(position), "true") => arguments[position] = flag.into(),
            (Some(position), "false") => {
                let later = arguments.split_off(position).into_iter().skip(1);
                arguments.retain(|argument| *argument != *flag);
                arguments.extend(later);
            }
            _ => return Err(error),
        }
    }
}

/// Rewrites `-v 6`, `--v 6` and `-v6` as `--v=N`, since `-v` also works with no level.
fn normalize(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let is_level = |text: &str| text.parse::<u8>().is_ok();
    let (mut arguments, mut normalized) = (arguments.peekable(), Vec::new());
    while let Some(argument) = arguments.next() {
        let level = match argument.to_str() {
            Some("-v" | "--v") => arguments.next_if(|next| next.to_str().is_some_and(is_level)),
            text => text.and_then(|text| text.strip_prefix("-v")).filter(|level| is_level(level)).map(OsString::from),
        };
        normalized.push(level.map_or(argument, |level| format!("--v={}", level.display()).into()));
    }
    normalized
}

/// What to use instead, if `error` is about a flag of `kubectl apply`, or about a password for `helm`.
pub fn advice(error: &clap::Error, mut arguments: impl Iterator<Item = OsString>) -> Option<String> {
    let flag = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?.to_string();
    if arguments.any(|word| word.as_encoded_bytes().ends_with(b"--password"))
        && arguments.next().is_some_and(|it| it == *flag)
    {
        return Some("a flag for helm and its value are one word, as in --helm-flag=--password=TEXT".into());
    }
    let advice = match flag.as_str() {
        "--all" => "the set says what may be pruned, so leave it out",
        "--force" => {
            "use --recreate for immutable fields, --force-conflicts for conflicts, or --force-prune for guards"
        }
        "--overwrite" => "every apply is server-side; use --force-conflicts to take fields from other managers",
        "--openapi-patch" => "every apply is server-side, so leave it out",
        "--record" => "put the annotation kubernetes.io/change-cause in the manifest instead",
        "--subresource" => "a set holds whole objects; use `kubectl apply --subresource` for this",
        "--template" | "--allow-missing-template-keys" | "--show-managed-fields" => {
            "use -o json for events, or `kubectl applyset view SET -o json` for the objects"
        }
        _ => return None,
    };
    Some(format!("{flag} has no meaning here: {advice}"))
}
