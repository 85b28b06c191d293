//! Each way to say who the user is.

use std::{fs, os::unix::fs::PermissionsExt};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::{peers::serve_json, *};

const VERSION: &str = "client.authentication.k8s.io/v1";

fn read(s: &Sandbox, name: &str) -> String {
    fs::read_to_string(s.dir().join(name)).unwrap()
}

/// Writes `kube/NAME.crt` and `kube/NAME.key` the usual way by hand: RSA, and with no extensions.
fn issue_certificate(s: &Sandbox, name: &str, authority: &str) {
    let script = format!(
        "mkdir -p kube && cd kube &&
         openssl req -new -newkey rsa:2048 -nodes -keyout {name}.key -subj /CN=admin |
         openssl x509 -req -days 1 -set_serial 2 -CA $0/{authority}.crt -CAkey $0/{authority}.key -out {name}.crt"
    );
    s.program("sh", "-c").arg(script).arg(s.plane.dir()).ok();
}

/// A user whose plugin leaves a record of each run, and prints the next of `statuses`, or else the last.
fn plugin_user(s: &Sandbox, statuses: &[Value]) -> Value {
    let replies =
        statuses.iter().map(|status| json!({"kind": "ExecCredential", "apiVersion": VERSION, "status": status}));
    s.file("replies", replies.map(|reply| format!("{reply}\n")).collect::<String>());
    s.file("runs", "");
    let script = r#"#!/bin/sh
        echo "$1 $GREETING" >&2
        echo "$KUBERNETES_EXEC_INFO" >>runs
        cat >stdin
        head -n $(wc -l <runs) replies | tail -n 1"#;
    s.file("login.txt", script);
    // Copied by another process: a thread that forks while this one writes would make the file too busy to run.
    s.program("sh", "-c 'mkdir -p kube && cp login.txt kube/login'").ok();
    fs::set_permissions(s.dir().join("kube/login"), fs::Permissions::from_mode(0o755)).unwrap();
    json!({"exec": {
        "apiVersion": VERSION,
        "command": "./login",
        "args": ["hello"],
        "env": [{"name": "GREETING", "value": "there"}],
        "interactiveMode": "IfAvailable",
        "provideClusterInfo": true,
    }})
}

#[test]
fn a_client_certificate_comes_from_files_data_or_flags() {
    let s = sandbox("certificate");
    issue_certificate(&s, "me", "client-ca");
    issue_certificate(&s, "stranger", "ca");
    configure(&s, &[(USER, json!({"client-certificate": "me.crt", "client-key": "me.key"}))]);
    both_connect(&s, "");
    both_fail(&s, "--client-key kube/stranger.key").has("does not belong");

    let data = |name: &str| {
        let encoded = |ending| BASE64_STANDARD.encode(read(&s, &format!("kube/{name}.{ending}")));
        json!({"client-certificate-data": encoded("crt"), "client-key-data": encoded("key")})
    };
    configure(&s, &[(USER, data("me"))]);
    both_connect(&s, "");
    configure(&s, &[(USER, data("stranger"))]);
    both_fail(&s, "");
    finds_the_set(list(&s, "--client-certificate kube/me.crt --client-key kube/me.key"));
}

#[test]
fn a_token_file_may_end_in_a_newline_and_comes_between_the_flag_and_the_token() {
    let s = sandbox("token-file");
    let token = s.plane.token("admin");
    s.file("kube/good", format!("{token}\n"));
    s.file("kube/bad", "wrong\n");
    for user in [
        json!({"tokenFile": "good"}),
        json!({"tokenFile": "good", "token": "wrong"}),
        json!({"tokenFile": "missing", "token": token}),
    ] {
        configure(&s, &[(USER, user)]);
        both_connect(&s, "");
    }
    // kubectl ignores the flag here, and so acts as someone whom the user did not ask for.
    configure(&s, &[(USER, json!({"tokenFile": "bad"}))]);
    finds_the_set(list(&s, &format!("--token {token}")));
    configure(&s, &[(USER, json!({"tokenFile": "missing"}))]);
    both_fail(&s, "").has("kube/missing");
}

#[test]
fn no_credential_is_sent_over_plain_http() {
    let s = Sandbox::new("plain");
    let (url, requests) = serve_json(|_| json!({}));
    configure(&s, &[(CLUSTER, json!({"server": url}))]);
    for command in [kubectl_list(&s, ""), list(&s, "")] {
        command.run();
        let requests: Vec<_> = requests.try_iter().collect();
        assert!(!requests.is_empty() && !requests.concat().contains(&s.plane.token("admin")), "{requests:?}");
    }
}

#[test]
fn a_plugin_runs_once_is_told_what_kubectl_tells_it_and_never_gets_piped_input() {
    let s = sandbox("plugin");
    let extensions = json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "us"}}]);
    let [kubectls, ours] = [kubectl_list, list].map(|command| {
        let user = plugin_user(&s, &[json!({"token": s.plane.token("admin")})]);
        configure(&s, &[(USER, user), ("/clusters/0/cluster/extensions", extensions.clone())]);
        finds_the_set(command(&s, "--tls-server-name localhost").stdin("manifests")).has("hello there");
        assert_eq!(read(&s, "stdin"), "");
        serde_json::from_str::<Value>(&read(&s, "runs")).expect("one run")
    });
    assert_eq!(ours, kubectls);
}

#[test]
fn a_plugin_is_asked_again_when_the_server_rejects_its_token_or_certificate() {
    let s = sandbox("plugin-401");
    let certificate = |name, authority| {
        issue_certificate(&s, name, authority);
        let part = |ending| read(&s, &format!("kube/{name}.{ending}"));
        json!({"clientCertificateData": part("crt"), "clientKeyData": part("key")})
    };
    for statuses in [
        [json!({"token": "revoked"}), json!({"token": s.plane.token("admin")})],
        [certificate("stranger", "ca"), certificate("me", "client-ca")],
    ] {
        configure(&s, &[(USER, plugin_user(&s, &statuses))]);
        finds_the_set(list(&s, ""));
        assert_eq!(read(&s, "runs").lines().count(), 2);
    }
}

#[test]
fn a_token_or_certificate_at_hand_spares_the_plugin() {
    let s = sandbox("plugin-spared");
    issue_certificate(&s, "me", "client-ca");
    configure(&s, &[(USER, plugin_user(&s, &[json!({"token": "wrong"})]))]);
    both_connect(&s, &format!("--token {}", s.plane.token("admin")));
    both_connect(&s, "--client-certificate kube/me.crt --client-key kube/me.key");
    assert_eq!(read(&s, "runs"), "");
}

#[test]
fn a_plugins_failure_is_explained_without_its_arguments_or_output() {
    let s = sandbox("plugin-fails");
    let user = Doc(plugin_user(&s, &[json!({"token": s.plane.token("admin")})]))
        .set("/exec/installHint", "Ask the platform team.")
        .set("/exec/args", json!(["hello", "hunter2"]));
    for (field, value, expected) in [
        ("command", "no-such-plugin", "Ask the platform team."),
        ("command", "false", "exit status: 1"),
        ("command", "echo", "printed no ExecCredential"),
        ("apiVersion", "client.authentication.k8s.io/v1beta1", "another apiVersion"),
        ("apiVersion", "client.authentication.k8s.io/v1alpha1", "not supported"),
        ("interactiveMode", "Always", "needs a terminal"),
    ] {
        configure(&s, &[(USER, user.clone().set(&format!("/exec/{field}"), value).0)]);
        both_fail(&s, "").has(expected).lacks("hunter2");
    }
}

#[test]
fn an_expired_oidc_token_is_refreshed_and_the_new_refresh_token_is_saved() {
    let s = sandbox("oidc");
    // A service account's token stands in for the issuer's: it is a JWT, and the server trusts it.
    s.kubectl("create serviceaccount me").ok();
    s.kubectl(&format!("create rolebinding me --clusterrole cluster-admin --serviceaccount {}:me", s.ns)).ok();
    let fresh = s.kubectl("create token me").ok().stdout.trim().to_owned();
    eventually("the account has its rights", || s.kubectl(&format!("get secrets --token {fresh}")).run().code == 0);
    let (issuer, requests) = serve_json(
        move |url| json!({"token_endpoint": format!("{url}/token"), "access_token": "a", "id_token": fresh, "refresh_token": "second"}),
    );
    let expired = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    let config = json!({"idp-issuer-url": issuer, "client-id": "us", "id-token": expired, "refresh-token": "first"});
    configure(&s, &[(USER, json!({"auth-provider": {"name": "oidc", "config": config}}))]);

    list(&s, "").env("PATH", s.home()).fails(1).has("OIDC token has expired");
    finds_the_set(list(&s, "").env("PATH", s.home()).env("KUBECTL_PATH", TOOLS.join("kubectl")));
    assert!(read(&s, "kube/config").contains("refresh-token: second"));
    finds_the_set(list(&s, "").env("PATH", s.home()));
    assert_eq!(requests.try_iter().filter(|request| request.starts_with("POST /token")).count(), 1);
}

/// kubectl has the policy from 1.35, so it cannot be the peer here.
#[test]
fn a_plugin_runs_only_if_the_users_preferences_allow_it() {
    let s = sandbox("kuberc");
    let head = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n";
    let allowing = |entry: &str| format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{{entry}}}]");
    for (policy, refusal) in [
        ("aliases: []".to_owned(), ""),
        ("credentialPluginPolicy: AllowAll".to_owned(), ""),
        (allowing(&format!("name: {}/kube/login", s.dir().display())), ""),
        (allowing("command: login"), "does not have it"),
        ("credentialPluginPolicy: DenyAll".to_owned(), "DenyAll"),
        ("credentialPluginPolicy: denyall".to_owned(), "no valid"),
        ("credentialPluginPolicy: [".to_owned(), "malformed"),
    ] {
        configure(&s, &[(USER, plugin_user(&s, &[json!({"token": s.plane.token("admin")})]))]);
        s.file(s.home().join(".kube/kuberc"), format!("{head}{policy}"));
        list(&s, "").run().exits(i32::from(!refusal.is_empty())).has(refusal);
        assert_eq!(read(&s, "runs").is_empty(), !refusal.is_empty(), "{policy}");
    }
    finds_the_set(list(&s, "").env("KUBERC", "off"));
    s.file("other", format!("{head}{}", allowing("command: login")));
    finds_the_set(list(&s, "").env("KUBERC", "other").env("PATH", format!("{}/kube:/usr/bin:/bin", s.dir().display())));
}
