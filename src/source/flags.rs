//! The flags that a user passes on to `helm`. Only those for fetching and rendering are allowed: any other could make
//! it write, or render for another release than the one that is applied.

use std::ffi::OsString;

use crate::manifest::Fault;

/// A name that ends in `=` takes a value.
const FETCH: [&str; 13] = [
    "ca-file=",
    "cert-file=",
    "devel",
    "insecure-skip-tls-verify",
    "key-file=",
    "keyring=",
    "pass-credentials",
    "password=",
    "plain-http",
    "repo=",
    "username=",
    "verify",
    "version=",
];
const RENDER: [&str; 5] =
    ["dependency-update", "enable-dns", "hide-notes", "render-subchart-notes", "skip-schema-validation"];
const POST_RENDER: [&str; 2] = ["post-renderer=", "post-renderer-args="];
const EVERYWHERE: [&str; 4] = ["content-cache=", "registry-config=", "repository-cache=", "repository-config="];

#[derive(Default)]
pub struct HelmFlags {
    pub fetch: Vec<OsString>,
    pub render: Vec<OsString>,
    /// A release has these, and `crds/` do not.
    pub post_render: Vec<OsString>,
    /// The values that no message may show.
    pub secrets: Vec<String>,
}

impl HelmFlags {
    /// Each of `words` is `--FLAG`, `--FLAG=VALUE`, or the value of the flag before it.
    pub fn parse(words: &[String]) -> Result<Self, Fault> {
        let (mut flags, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            let Some(text) = word.strip_prefix("--") else {
                let cause = "a word for helm is no flag, and is not shown since it may be a password";
                return Err(Fault::new(cause, "write it as --FLAG or --FLAG=VALUE"));
            };
            let (name, mut value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
            let known = [&FETCH[..], &RENDER, &POST_RENDER, &EVERYWHERE].concat();
            let Some(&known) = known.iter().find(|known| known.trim_end_matches('=') == name) else {
                let name = name.split_whitespace().next().unwrap_or_default();
                let all = known.join(", ").replace('=', "");
                let cause = format!("helm's --{name} is not among its flags for fetching or rendering ({all})");
                return Err(Fault::new(cause, "give one of those at a time, as --FLAG or --FLAG=VALUE"));
            };
            if known.ends_with('=') && value.is_none() {
                let lacking = || Fault::new(format!("helm's --{name} has no value"), "write it as --FLAG=VALUE");
                value = Some(words.next().ok_or_else(lacking)?);
            }
            flags.secrets.extend(value.filter(|_| ["password", "post-renderer-args"].contains(&name)).map(Into::into));
            let flag = OsString::from(value.map_or(word.clone(), |value| format!("--{name}={value}")));
            let is_in = |list: &[&str]| list.contains(&known).then(|| flag.clone());
            flags.fetch.extend(is_in(&FETCH).or(is_in(&EVERYWHERE)));
            flags.render.extend(is_in(&RENDER).or(is_in(&EVERYWHERE)));
            flags.post_render.extend(is_in(&POST_RENDER));
        }
        Ok(flags)
    }

    pub fn updates_dependencies(&self) -> bool {
        self.render.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"--dependency-update"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(words: &[&str]) -> Result<HelmFlags, Fault> {
        HelmFlags::parse(&Vec::from_iter(words.iter().map(|word| word.to_string())))
    }

    #[test]
    fn each_flag_goes_to_the_command_that_takes_it() {
        let words =
            ["--password", "--x", "--verify", "--enable-dns=true", "--post-renderer=a=b", "--registry-config=c"];
        let flags = parse(&words).unwrap();
        assert_eq!(flags.fetch, ["--password=--x", "--verify", "--registry-config=c"]);
        assert_eq!(flags.render, ["--enable-dns=true", "--registry-config=c"]);
        assert_eq!((flags.post_render, flags.secrets), (vec!["--post-renderer=a=b".into()], vec!["--x".into()]));
    }

    #[test]
    fn any_other_is_refused_without_its_value() {
        for words in [&["--dry-run=hunter2"][..], &["--password hunter2"], &["--verify", "hunter2"], &["--password"]] {
            let fault = parse(words).err().unwrap();
            assert!(!fault.cause.contains("hunter2"), "{}", fault.cause);
        }
    }
}
