//! Reaching the cluster. Wherever it can, a test gives kubectl and the plugin the same settings and expects the same.

mod certificates;
mod credentials;
mod gateways;
pub mod peers;

use self::peers::Tunnel;
use crate::rig::*;

const CLUSTER: &str = "/clusters/0/cluster";
const USER: &str = "/users/0/user";

/// A sandbox that holds one set, `secret/set`.
fn sandbox(label: &str) -> Sandbox {
    let s = Sandbox::new(label);
    s.kubectl_apply_set(configmap("a")).ok();
    s
}

/// The admin's kubeconfig, with a value set at each pointer.
fn config_with(s: &Sandbox, edits: &[(&str, Value)]) -> String {
    edits.iter().fold(Doc(s.kubeconfig()), |config, (pointer, value)| config.set(pointer, value.clone())).0.to_string()
}

/// Writes the kubeconfig that [`list`] and [`kubectl_list`] use. It is not in the working folder.
fn configure(s: &Sandbox, edits: &[(&str, Value)]) {
    s.file("kube/config", config_with(s, edits));
}

fn list(s: &Sandbox, flags: &str) -> Cmd {
    s.plugin("list -o name").args(flags).env("KUBECONFIG", "kube/config")
}

fn kubectl_list(s: &Sandbox, flags: &str) -> Cmd {
    s.kubectl("get secrets -l applyset.kubernetes.io/id -o name").args(flags).env("KUBECONFIG", "kube/config")
}

#[track_caller]
fn finds_the_set(command: Cmd) -> Output {
    let output = command.ok();
    assert_eq!(output.stdout, "secret/set\n", "{output}");
    output
}

#[track_caller]
fn both_connect(s: &Sandbox, flags: &str) {
    finds_the_set(kubectl_list(s, flags));
    finds_the_set(list(s, flags));
}

/// Returns the plugin's output.
#[track_caller]
fn both_fail(s: &Sandbox, flags: &str) -> Output {
    kubectl_list(s, flags).fails(1);
    list(s, flags).fails(1).lacks(s.plane.token("admin"))
}

fn authority(s: &Sandbox) -> String {
    s.plane.dir().join("ca.crt").display().to_string()
}

#[test]
fn a_list_of_kubeconfigs_merges_as_in_kubectl() {
    let s = sandbox("merge");
    s.file("blank", "apiVersion: v1\nkind: Config\ncurrent-context: ''\nusers: null\n");
    s.file("first/ca.crt", std::fs::read_to_string(authority(&s)).unwrap());
    let cluster = json!({"server": s.plane.url(), "certificate-authority": "ca.crt"});
    s.file("first/config", json!({"clusters": [{"name": "test", "cluster": cluster}]}).to_string());
    configure(&s, &[("/clusters/0/cluster/tls-server-name", json!("the-loser.test"))]);
    for command in [kubectl_list(&s, ""), list(&s, "")] {
        finds_the_set(command.env("KUBECONFIG", "missing::blank:first/config:kube/config"));
    }
}

#[test]
fn the_flag_comes_before_the_variable_and_the_variable_before_the_home_folder() {
    let s = sandbox("which-file");
    s.file(s.home().join(".kube/config"), config_with(&s, &[]));
    s.file("good", config_with(&s, &[]));
    s.file("kube/config", "clusters: [");
    both_fail(&s, "").has("kube/config").has("line 1");
    both_fail(&s, "--kubeconfig missing").has("missing");
    both_connect(&s, "--kubeconfig good");
    for command in [kubectl_list(&s, ""), list(&s, "")] {
        finds_the_set(command.env("KUBECONFIG", ""));
    }
}

#[test]
fn an_unknown_name_is_an_error() {
    let s = sandbox("unknown");
    configure(&s, &[]);
    for what in ["context", "cluster", "user"] {
        both_fail(&s, &format!("--{what} typo")).has(format!("no {what} \"typo\""));
    }
    configure(&s, &[("/contexts/0/context/user", json!("typo"))]);
    both_fail(&s, "").has("no user \"typo\"");
}

#[test]
fn flags_alone_are_enough_and_nothing_is_not() {
    let s = sandbox("flags");
    let (url, token) = (s.plane.url(), s.plane.token("admin"));
    let flags = format!("-s {url} --token {token} --certificate-authority {} -n {}", authority(&s), s.ns);
    both_connect(&s, &format!("{flags} --request-timeout 60 --disable-compression --cache-dir cache"));
    list(&s, "").fails(1).has("no cluster is configured");
}

#[test]
fn the_servers_certificate_is_checked_as_in_kubectl() {
    let s = sandbox("trust");
    configure(&s, &[]);
    both_connect(&s, "--tls-server-name localhost");
    both_fail(&s, "--tls-server-name other.test").has("other.test");
    both_connect(&s, "--tls-server-name other.test --insecure-skip-tls-verify");
    both_fail(&s, &format!("--certificate-authority {}/client-ca.crt", s.plane.dir().display())).has("certificate");

    configure(&s, &[("/clusters/0/cluster/tls-server-name", json!("other.test"))]);
    both_connect(&s, &format!("--server {}", s.plane.url()));
    configure(&s, &[("/clusters/0/cluster/insecure-skip-tls-verify", json!(true))]);
    both_fail(&s, "").has("insecure-skip-tls-verify");
    configure(&s, &[("/clusters/0/cluster/certificate-authority", json!(authority(&s)))]);
    both_fail(&s, "").has("keep one");
    configure(&s, &[(CLUSTER, json!({"server": s.plane.url(), "insecure-skip-tls-verify": true}))]);
    both_connect(&s, "--insecure-skip-tls-verify=false");
}

#[test]
fn without_an_authority_the_systems_roots_decide() {
    let s = sandbox("roots");
    configure(&s, &[(CLUSTER, json!({"server": s.plane.url()}))]);
    both_fail(&s, "").has("certificate");
    // Only Linux lets a test choose the roots.
    #[cfg(target_os = "linux")]
    for command in [kubectl_list(&s, ""), list(&s, "")] {
        finds_the_set(command.env("SSL_CERT_FILE", authority(&s)));
    }
}

#[test]
fn impersonation_changes_who_is_asking() {
    let s = sandbox("impersonate");
    configure(&s, &[]);
    both_fail(&s, "--as nobody").has("nobody");
    both_connect(&s, "--as nobody --as-uid 7 --as-group system:masters --as-group other");
    both_fail(&s, "--as józef").has("józef");
    both_fail(&s, "--as-group system:masters").has("--as");
    configure(&s, &[("/users/0/user/as", json!("nobody")), ("/users/0/user/as-groups", json!(["system:masters"]))]);
    both_connect(&s, "");
    both_fail(&s, "--as-group other").has("nobody");
}

#[test]
fn proxy_url_tunnels_by_connect_or_socks5_with_its_login() {
    let s = sandbox("proxy-url");
    for scheme in ["http", "socks5"] {
        let tunnel = Tunnel::start(&s);
        let through = |login| json!(format!("{scheme}://{login}@{}", tunnel.address));
        configure(&s, &[("/clusters/0/cluster/proxy-url", through("me:p%40ss"))]);
        finds_the_set(list(&s, ""));
        assert_eq!(tunnel.destinations(), [s.plane.url().trim_start_matches("https://")], "{scheme}");
        finds_the_set(kubectl_list(&s, ""));

        configure(&s, &[("/clusters/0/cluster/proxy-url", through("me:hunter2"))]);
        both_fail(&s, "").has("through the proxy").lacks("hunter2");
    }
}

#[test]
fn the_environments_proxy_serves_every_host_but_loopback() {
    let s = sandbox("https-proxy");
    configure(&s, &[]);
    for command in [kubectl_list, list] {
        let tunnel = Tunnel::start(&s);
        let proxy = format!("me:p%40ss@{}", tunnel.address);
        finds_the_set(command(&s, "").env("HTTPS_PROXY", &proxy));
        assert!(tunnel.destinations().is_empty());
        finds_the_set(command(&s, "-s https://cluster.invalid --tls-server-name localhost").env("https_proxy", &proxy));
        assert_eq!(tunnel.destinations()[0], "cluster.invalid:443");
    }
}

/// kubectl has the flag from 1.35, and the kubeconfig's field before.
#[test]
fn extra_fields_of_an_impersonated_user_are_sent_as_kubectl_sends_them() {
    let s = sandbox("user-extra");
    let proxy = Proxy::recording(&s);
    let extra = json!({"acme.io/tëam": ["a", "b=c"]});
    let (server, who) = (("/clusters/0/cluster/server", json!(proxy.url())), "--as józef --as-group system:masters");
    let sent = |command: Cmd| {
        finds_the_set(command);
        let headers = proxy.seen().pop().unwrap().headers;
        let ours = headers.iter().filter(|(name, _)| name.as_str().starts_with("impersonate-"));
        std::collections::BTreeSet::from_iter(ours.map(|(name, value)| format!("{name}: {value:?}")))
    };
    configure(&s, std::slice::from_ref(&server));
    let ours = sent(list(&s, who).args("--as-user-extra acme.io/tëam=a --as-user-extra acme.io/tëam=b=c"));
    configure(&s, &[server, ("/users/0/user/as-user-extra", extra), ("/users/0/user/as", json!("józef"))]);
    assert_eq!((ours.len(), ours), (4, sent(kubectl_list(&s, who))));
}

#[test]
fn an_odd_entry_of_a_kubeconfig_matters_only_to_whoever_selects_it() {
    let s = sandbox("odd-entry");
    let mut config = s.kubeconfig();
    let exec = json!({"command": "login", "interactiveMode": "Sometimes"});
    config["users"].as_array_mut().unwrap().push(json!({"name": "odd", "user": {"exec": exec}}));
    config["clusters"].as_array_mut().unwrap().push(json!({"name": "odd", "cluster": {"extensions": [{}]}}));
    s.file("kube/config", config.to_string());
    both_connect(&s, "");
    both_fail(&s, "--user odd").has(r#"its user "odd" is malformed"#);
}
