//! Which cluster, user and namespace come out of files, flags and variables. Nothing here connects.

use std::{env, fs, path::PathBuf};

use tempfile::TempDir;

use super::{
    super::{environment::Environment, target::Endpoint},
    flags,
};

const CONFIG: &str = "
current-context: dev
clusters:
- {name: dev, cluster: {server: 'https://dev.test', certificate-authority: pki/ca.crt, tls-server-name: inner}}
- {name: prod, cluster: {server: 'https://prod.test/k8s/'}}
users:
- {name: me, user: {tokenFile: token, client-key: '', exec: {command: ./login}}}
- {name: robot, user: {exec: {command: aws, args: null, env: null}}}
contexts:
- {name: dev, context: {cluster: dev, user: me, namespace: ''}}
- {name: prod, context: {cluster: prod, user: robot, namespace: shop}}
";

struct Machine {
    root: TempDir,
    environment: Environment,
}

impl Machine {
    fn new(variables: &[(&str, &str)]) -> Self {
        let root = TempDir::new().unwrap();
        Self { environment: Environment::under(root.path(), variables), root }
    }

    fn pod() -> Self {
        let pod = Self::new(&[("KUBERNETES_SERVICE_HOST", "2001:db8::1"), ("KUBERNETES_SERVICE_PORT", "443")]);
        pod.with("serviceaccount/token", "t").with("serviceaccount/namespace", "pods-own\n")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn listing(mut self, names: &[&str]) -> Self {
        let list = env::join_paths(names.iter().map(|name| self.path(name))).unwrap();
        self.environment.variables.insert("KUBECONFIG".into(), list);
        self
    }

    fn target(&self, line: &str) -> Endpoint {
        Endpoint::resolve(&flags(line), &self.environment).unwrap()
    }

    fn error(&self, line: &str) -> String {
        Endpoint::resolve(&flags(line), &self.environment).map(|target| target.name).unwrap_err()
    }
}

fn laptop() -> Machine {
    Machine::new(&[]).with(".kube/config", CONFIG)
}

#[test]
fn flags_come_before_the_context() {
    for (line, expected) in [
        ("", ["dev", "https://dev.test", "default"]),
        ("--context= --namespace= --kubeconfig=", ["dev", "https://dev.test", "default"]),
        ("--context prod", ["prod", "https://prod.test/k8s", "shop"]),
        ("--context prod -n mine", ["prod", "https://prod.test/k8s", "mine"]),
        ("--cluster prod", ["https://prod.test/k8s", "https://prod.test/k8s", "default"]),
        ("-s other.test:8001", ["http://other.test:8001", "http://other.test:8001", "default"]),
    ] {
        let target = laptop().target(line);
        assert_eq!([&target.name, &target.server_url(), &target.namespace], expected, "{line}");
    }
}

#[test]
fn a_flag_clears_the_settings_that_would_contradict_it() {
    assert_eq!(laptop().target("-s https://other.test").cluster.tls_server_name, None);
    assert_eq!(laptop().target("--insecure-skip-tls-verify").cluster.certificate_authority, None);
    assert_eq!(laptop().target("--token t").user.token_file, None);
    assert!(laptop().target("--insecure-skip-tls-verify=false").cluster.certificate_authority.is_some());
}

#[test]
fn the_first_file_to_say_something_wins() {
    let machine = laptop()
        .with("blank", "current-context: ''\nkind: ''\nclusters: null")
        .with("empty", "")
        .with("mine", "{current-context: prod, clusters: [{name: prod, cluster: {server: 'https://mine.test'}}]}")
        .listing(&["missing", "blank", "empty", "mine", ".kube/config"]);
    let target = machine.target("");
    assert_eq!([&target.server_url(), &target.namespace], ["https://mine.test", "shop"]);
}

#[test]
fn paths_are_relative_to_their_own_file_and_bare_commands_are_not_paths() {
    let machine = laptop();
    let Endpoint { cluster, user, .. } = machine.target("");
    let paths = [cluster.certificate_authority, user.token_file, user.exec.unwrap().command, user.client_key];
    let beside = |name| Some(machine.path(".kube").join(name));
    assert_eq!(
        paths.map(|path| path.map(PathBuf::from)),
        [beside("pki/ca.crt"), beside("token"), beside("login"), None]
    );
    assert_eq!(machine.target("--user robot").user.exec.unwrap().command.unwrap(), "aws");
}

#[test]
fn a_utf16_kubeconfig_is_read() {
    let bytes: Vec<u8> = format!("\u{feff}{CONFIG}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Machine::new(&[]).with(".kube/config", bytes).target("").name, "dev");
}

#[test]
fn contradictory_or_malformed_flags_are_refused() {
    for (line, expected) in [
        ("--as-group admins", "add --as"),
        ("--username me", "both a token and a password"),
        ("-s https://dev.test:64x3", "address is not valid"),
        ("-s https://me:hunter2@dev.test:6443", "address is not valid"),
        ("-s ftp://dev.test", "address is not valid"),
    ] {
        let error = laptop().error(line);
        assert!(error.contains(expected) && !error.contains("hunter2"), "{line}: {error}");
    }
}

#[test]
fn no_configuration_is_an_error() {
    assert!(Machine::new(&[]).error("").contains("no cluster is configured"));
    let no_token = Machine::new(&[("KUBERNETES_SERVICE_HOST", "pod.test"), ("KUBERNETES_SERVICE_PORT", "443")]);
    assert!(no_token.error("").contains("no cluster is configured"));
}

#[test]
fn a_pod_with_no_kubeconfig_uses_its_service_account() {
    let pod = Machine::pod();
    let target = pod.target("--request-timeout 5s --as someone");
    assert_eq!(
        [&target.name, &target.server_url(), &target.namespace],
        ["in-cluster", "https://[2001:db8::1]:443", "pods-own"]
    );
    assert_eq!(target.user.token_file.map(PathBuf::from), Some(pod.path("serviceaccount/token")));
    assert_eq!(target.cluster.certificate_authority.map(PathBuf::from), Some(pod.path("serviceaccount/ca.crt")));
}

#[test]
fn a_pods_token_goes_to_no_other_server() {
    assert_eq!(Machine::pod().target("-s https://other.test").user.token_file, None);
}

#[test]
fn a_pods_namespace_is_the_default_for_any_context_that_has_none() {
    let mut pod = Machine::pod().with(".kube/config", CONFIG);
    assert_eq!(pod.target("").namespace, "pods-own");
    assert_eq!(pod.target("--context prod").namespace, "shop");
    pod.environment.variables.insert("POD_NAMESPACE".into(), "from-variable".into());
    assert_eq!(pod.target("").namespace, "from-variable");
}

#[test]
fn a_broken_kubeconfig_never_falls_back_to_the_pods_cluster() {
    let with = |config: &str| Machine::pod().with(".kube/config", config);
    for (pod, line, expected) in [
        (Machine::pod().listing(&["typo"]), "", "typo (missing)"),
        (Machine::pod().with("empty", "").listing(&["empty"]), "", "no cluster is configured"),
        (Machine::pod(), "--kubeconfig no-such-file", "cannot read the kubeconfig"),
        (Machine::pod(), "--context prod", r#"no context "prod""#),
        (with("clusters: ["), "", "malformed"),
        (with("{apiVersion: v1, kind: Secret}"), "", "not of kind Config"),
        (with(&CONFIG.replace("current-context: dev", "")), "", "no cluster is selected"),
        (with(&CONFIG.replace("current-context: dev", "current-context: gone")), "", r#"no context "gone""#),
        (with(&CONFIG.replace("{cluster: dev", "{cluster: gone")), "", r#"no cluster "gone""#),
        (with(&CONFIG.replace("user: me", "user: gone")), "", r#"no user "gone""#),
        (with(&CONFIG.replace("server: 'https://dev.test'", "server: ''")), "", "has no server"),
        (with(&CONFIG.replace("name: robot", "name: me")), "", r#"defines "me" twice"#),
    ] {
        let error = pod.error(line);
        assert!(error.contains(expected), "expected {expected:?} in: {error}");
    }
}

#[test]
fn a_syntax_error_gives_its_line_and_quotes_nothing() {
    let error = Machine::new(&[]).with(".kube/config", "users:\n- name: me\n  user: hunter2\n").error("--user me");
    assert!(error.contains("line 3") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_malformed_entry_spoils_only_itself_and_hides_a_later_one_of_its_name() {
    let odd = CONFIG.replace("command: aws,", "command: aws, interactiveMode: Sometimes,");
    let machine = laptop().with("odd", odd).listing(&["odd", ".kube/config"]);
    assert_eq!(machine.target("").name, "dev");
    assert!(machine.error("--context prod").contains(r#"its user "robot" is malformed"#));
    assert_eq!(machine.listing(&[".kube/config", "odd"]).target("--context prod").name, "prod");
}
