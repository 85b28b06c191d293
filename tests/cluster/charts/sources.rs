//! Where a chart comes from, and what happens when `helm` lets us down.

use std::os::unix::fs::PermissionsExt;

use sha2::{Digest, Sha256};

use super::data;
use crate::{connection::peers::serve_files, rig::*};

fn version(s: &Sandbox) -> Value {
    s.object("configmap/facts")["data"]["version"].clone()
}

/// Packs the chart `shop` in this version, and returns the archive.
fn package(s: &Sandbox, version: &str) -> Vec<u8> {
    s.chart("shop", &[("templates/facts.yaml", &data(r#"version: "{{ .Chart.Version }}""#))]);
    s.helm(&format!("package shop --version {version} --destination site")).ok();
    std::fs::read(s.dir().join(format!("site/shop-{version}.tgz"))).unwrap()
}

#[test]
fn a_chart_comes_from_an_archive_a_repository_or_a_url() {
    let s = Sandbox::new("chart-repo");
    let url = format!("http://{}", serve_files(s.dir().join("site")));
    for version in ["1.0.0", "2.0.0"] {
        package(&s, version);
    }
    s.helm("repo index site").ok();
    s.helm(&format!("repo add ours {url}")).ok();
    for (flags, expected) in [
        ("site/shop-1.0.0.tgz".into(), "1.0.0"),
        ("ours/shop".into(), "2.0.0"),
        (format!("shop --repo {url} --chart-version 1.0.0"), "1.0.0"),
        (format!("{url}/shop-2.0.0.tgz"), "2.0.0"),
    ] {
        s.with_helm(&format!("apply set --chart {flags}")).ok();
        assert_eq!(version(&s), expected, "{flags}");
    }
    s.with_helm("apply set --chart ours/shop --chart-version 3.0.0").fails(1).has("chart ours/shop").has("3.0.0");
    let with_login = url.replace("://", "://me:hunter2@");
    s.with_helm(&format!("apply set --chart {with_login}/none.tgz")).fails(1).has("404").lacks("hunter2");
}

#[test]
fn a_chart_comes_from_an_oci_registry() {
    let s = Sandbox::new("chart-oci");
    let store = |folder: &str, media_type: &str, bytes: Vec<u8>| {
        let digest =
            format!("sha256:{}", String::from_iter(Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}"))));
        let descriptor = json!({"mediaType": media_type, "digest": digest, "size": bytes.len()});
        s.file(format!("site/v2/shop/{folder}/{digest}"), bytes);
        descriptor
    };
    let config = json!({"apiVersion": "v2", "name": "shop", "version": "1.2.3"}).to_string();
    let manifest = json!({
        "schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": store("blobs", "application/vnd.cncf.helm.config.v1+json", config.into()),
        "layers": [store("blobs", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", package(&s, "1.2.3"))],
    });
    store("manifests", "", manifest.to_string().into());
    s.file("site/v2/shop/manifests/1.2.3", manifest.to_string());
    s.file("site/v2/shop/tags/list", json!({"name": "shop", "tags": ["1.2.3"]}).to_string());
    let args = format!(
        "apply set --chart oci://{}/shop --chart-version 1.2.3 --plain-http",
        serve_files(s.dir().join("site"))
    );
    s.with_helm(&args).ok().has("configmap/facts created");
    s.with_helm_3(&args).ok().has("configmap/facts unchanged");
    assert_eq!(version(&s), "1.2.3");
}

/// The plugin, with a `helm` that runs `script`, in which `real` is Helm 4.
fn with_wrapper(s: &Sandbox, script: &str, args: &str) -> Cmd {
    let real = s.helm("env HELM_BIN").ok().stdout;
    let wrapper = s.file("bin/helm", format!("#!/bin/sh\nreal() {{ {} \"$@\"; }}\n{script}\n", real.trim()));
    std::fs::set_permissions(&wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();
    s.plugin(args).env("PATH", format!("{}/bin:/usr/bin:/bin", s.dir().display()))
}

#[test]
fn a_helm_that_is_missing_fails_or_is_cut_short_costs_no_object() {
    let s = Sandbox::new("chart-broken");
    s.chart(
        "shop",
        &[("templates/a.yaml", &configmap("a").to_string()), ("templates/b.yaml", &configmap("b").to_string())],
    );
    s.chart("broken", &[("templates/a.yaml", r#"{{ required "say who" .Values.who }}"#)]);
    s.file("beside.yaml", configmap("beside"));
    s.with_helm("apply set --chart shop").ok();
    let (proxy, args) = (Proxy::recording(&s), "apply set --chart shop -f beside.yaml");
    let fails =
        |command: Cmd, words: &str| drop(command.via(&proxy).fails(1).has(words).has("nothing was applied or pruned"));
    fails(s.plugin(args).env("PATH", s.dir()), "put Helm 3 or 4 on the PATH");
    fails(s.with_helm("apply set --chart broken -f beside.yaml"), "say who");
    fails(s.with_helm("apply set --chart ./absent -f beside.yaml"), "chart ./absent");
    fails(s.with_helm(args).args("--values absent.yaml"), "absent.yaml");
    fails(with_wrapper(&s, "echo v3.12.3+g3a31588", args), "too old");
    fails(with_wrapper(&s, r#"real "$@" | head -c -40"#, args), "not a whole rendering");
    fails(with_wrapper(&s, r#"real "$@"; [ "$1" != upgrade ] || kill -9 $$"#, args), "helm failed");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
    s.plugin("apply set -f beside.yaml --set a=b").fails(2).has("--chart");
}

#[test]
fn helm_reads_as_our_user_with_no_credential_and_cannot_write() {
    let s = Sandbox::new("chart-connection");
    s.chart(
        "shop",
        &[(
            "templates/facts.yaml",
            &data(r#"seen: "{{ (lookup "v1" "ConfigMap" .Release.Namespace "a").data.key }}""#),
        )],
    );
    s.create(configmap("a"), "rig");
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]}]));
    let (proxy, token) = (Proxy::recording(&s), s.plane.token("admin"));
    let spy = format!(
        r#"{{ echo "$@"; env; }} >>spied
        for word; do case $word in --kubeconfig=*) cat "${{word#*=}}" >>spied; {}/kubectl "$word" delete configmap a 2>>spied ;; esac; done
        real "$@""#,
        TOOLS.display()
    );
    let flags = format!(
        "--server {} --token {token} --certificate-authority {}/ca.crt --as {} -n {}",
        proxy.url(),
        s.plane.dir().display(),
        user.name,
        s.ns
    );
    let apply = with_wrapper(&s, &spy, "apply set --chart shop").args(&flags).env("KUBECONFIG", "none");
    apply.env("HELM_KUBECONTEXT", "elsewhere").env("HELM_NAMESPACE", "elsewhere").ok();

    assert_eq!(s.object("configmap/facts")["data"]["seen"], "value");
    assert!(proxy.seen().iter().all(|seen| seen.headers["impersonate-user"] == *user.name));
    let spied = std::fs::read_to_string(s.dir().join("spied")).unwrap();
    assert!(spied.contains("may only read") && !spied.contains(&token), "{spied}");
}
