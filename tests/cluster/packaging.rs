//! The krew manifest, and the archives that `scripts/package` makes.

use std::{fs, os::unix::fs::symlink, path::Path};

use sha2::{Digest, Sha256};

use crate::rig::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const RELEASES: &str = "https://example.com/releases";
const TARGETS: [(&str, &str); 5] = [
    ("x86_64-unknown-linux-musl", "linux_amd64"),
    ("aarch64-unknown-linux-musl", "linux_arm64"),
    ("x86_64-apple-darwin", "darwin_amd64"),
    ("aarch64-apple-darwin", "darwin_arm64"),
    ("x86_64-pc-windows-msvc", "windows_amd64"),
];

fn package(s: &Sandbox, args: &str) -> Cmd {
    s.program(format!("{ROOT}/scripts/package"), args).args("--dist dist")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// `linux_amd64`. Two selectors of this form overlap only if they are equal.
fn selected(platform: &Value) -> String {
    let labels = &platform["selector"]["matchLabels"];
    assert_eq!(platform["selector"], json!({"matchLabels": {"os": labels["os"], "arch": labels["arch"]}}));
    format!("{}_{}", text(&labels["os"]), text(&labels["arch"]))
}

/// Holds a manifest to krew's rules and to this version, and returns its platforms.
fn valid_platforms(path: &Path) -> Vec<Value> {
    let manifest: Value = serde_yaml::from_slice(&fs::read(path).unwrap()).unwrap();
    assert_eq!(manifest["apiVersion"], "krew.googlecontainertools.github.com/v1alpha2");
    assert_eq!(manifest["kind"], "Plugin");
    assert_eq!(manifest["metadata"]["name"], "applyset");
    assert_eq!(manifest["spec"]["version"], format!("v{VERSION}"));
    let summary = text(&manifest["spec"]["shortDescription"]);
    assert!(!summary.is_empty() && !summary.contains(['\r', '\n']), "{summary:?}");

    let platforms = manifest["spec"]["platforms"].as_array().unwrap();
    for platform in platforms {
        let name = selected(platform);
        let (format, suffix) = if name.starts_with("windows") { ("zip", ".exe") } else { ("tar.gz", "") };
        let archive = format!("/v{VERSION}/kubectl-applyset_v{VERSION}_{name}.{format}");
        assert!(text(&platform["uri"]).ends_with(&archive), "{platform}");
        assert_eq!(platform["bin"], format!("kubectl-applyset{suffix}"));
        let sum = text(&platform["sha256"]);
        assert!(sum.len() == 64 && sum.bytes().all(|digit| b"0123456789abcdef".contains(&digit)), "{sum}");
    }
    platforms.clone()
}

/// Does as krew does: checks the checksum, unpacks, refuses links, and looks for the licence and the program.
fn unpack(s: &Sandbox, platform: &Value, folder: &str) {
    let archive = format!("dist/{}", text(&platform["uri"]).rsplit('/').next().unwrap());
    let sum = Sha256::digest(fs::read(s.dir().join(&archive)).unwrap());
    assert_eq!(platform["sha256"], sum.iter().map(|byte| format!("{byte:02x}")).collect::<String>());

    let unpacked = s.dir().join(folder);
    fs::create_dir(&unpacked).unwrap();
    if archive.ends_with(".zip") {
        s.program("unzip", &format!("{archive} -d {folder}")).ok();
    } else {
        s.program("tar", &format!("-xzf {archive} -C {folder}")).ok();
    }
    assert!(fs::read_dir(&unpacked).unwrap().all(|entry| entry.unwrap().file_type().unwrap().is_file()));
    assert!(unpacked.join("LICENSE").exists() && unpacked.join(text(&platform["bin"])).exists());
}

/// Packs and installs a program for this machine. Returns kubectl, with only that plugin on its `PATH`.
fn installed(s: &Sandbox, program: &Path) -> impl Fn(&str) -> Cmd {
    package(s, "").arg("--binary").arg(program).ok();
    let platforms = valid_platforms(&s.dir().join("dist/applyset.yaml"));
    assert_eq!(platforms.len(), 1, "only the platform that was packed is offered");
    unpack(s, &platforms[0], "store");

    let (store, bin) = (s.dir().join("store"), s.dir().join("bin"));
    fs::create_dir(&bin).unwrap();
    symlink(store.join(text(&platforms[0]["bin"])), bin.join("kubectl-applyset")).unwrap();
    symlink(store.join("kubectl_complete-applyset"), bin.join("kubectl_complete-applyset")).unwrap();
    symlink(TOOLS.join("kubectl"), bin.join("kubectl")).unwrap();
    move |args| s.kubectl(args).env("PATH", &bin)
}

#[test]
fn manifest_is_valid_for_every_platform() {
    let platforms = valid_platforms(&Path::new(ROOT).join("krew-manifest.yaml"));
    assert_eq!(platforms.iter().map(selected).collect::<Vec<_>>(), TARGETS.map(|(_, platform)| platform));
}

#[test]
fn installed_archive_runs_through_kubectl() {
    let s = Sandbox::new("krew");
    let kubectl = installed(&s, Path::new(env!("CARGO_BIN_EXE_kubectl-applyset")));
    kubectl("applyset --version").ok().has(VERSION);
}

#[test]
fn installed_helper_hands_kubectls_completion_to_the_plugin() {
    let s = Sandbox::new("krew");
    let echo = s.file("echo", "#!/bin/sh\nprintf '<%s>' \"$@\"\nprintf '\\n:4\\n'\n");
    installed(&s, &echo)("__complete applyset view ''").ok().has("<__complete><view><>");
}

#[test]
fn merged_manifest_needs_and_describes_every_archive() {
    let s = Sandbox::new("krew");
    let merge = || package(&s, "--merge").env("APPLYSET_RELEASE_URL", RELEASES);
    for (target, platform) in TARGETS {
        merge().fails(1).has(platform);
        s.file("program", target);
        package(&s, &format!("--target {target} --binary program")).ok();
    }
    package(&s, "--merge").fails(2).has("APPLYSET_RELEASE_URL");
    merge().ok();

    let platforms = valid_platforms(&s.dir().join("dist/applyset.yaml"));
    assert_eq!(platforms.len(), TARGETS.len());
    for (platform, (target, _)) in platforms.iter().zip(TARGETS) {
        assert!(text(&platform["uri"]).starts_with(&format!("{RELEASES}/v{VERSION}/")), "{platform}");
        unpack(&s, platform, target);
        assert_eq!(fs::read_to_string(s.dir().join(target).join(text(&platform["bin"]))).unwrap(), target);
    }
}

#[test]
fn target_outside_the_manifest_is_refused() {
    let s = Sandbox::new("krew");
    s.file("program", "");
    package(&s, "--target aarch64-pc-windows-msvc --binary program").fails(1).has("no platform");
}
