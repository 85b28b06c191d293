//! Picks the cluster, the user and the namespace: flags first, then the context, then the pod.

use http::Uri;
use kube::config::{AuthInfo, Cluster, Context, Kubeconfig};
use secrecy::ExposeSecret;

use super::{
    args::{ConnectionArgs, given},
    environment::Environment,
    kubeconfig::{Files, Loaded},
};

/// Where to connect and as whom, with the flags applied.
pub struct Endpoint {
    /// The context's name, else `in-cluster` or the server's URL.
    pub name: String,
    /// Where the settings came from, as a prefix for errors.
    pub source: String,
    pub server: Uri,
    pub cluster: Cluster,
    pub user: AuthInfo,
    /// The user's entry in the kubeconfig, if there is one.
    pub user_name: Option<String>,
    pub namespace: String,
    pub files: Files,
}

impl Endpoint {
    pub fn resolve(args: &ConnectionArgs, environment: &Environment) -> Result<Self, String> {
        let files = Files::find(args, environment)?;
        let Loaded { config, malformed } = files.load()?;
        let unknown = |what: &str, name: &str| {
            if let Some(error) = malformed.get(&(what.into(), name.into())) {
                return error.clone();
            }
            let files = files.describe();
            format!("there is no {what} {name:?} in {files}; `kubectl config get-{what}s` lists them")
        };

        let context_name = given(&args.context).or(given(&config.current_context));
        let context = match context_name {
            Some(name) => find_context(&config, name).ok_or_else(|| unknown("context", name))?,
            None => Context::default(),
        };
        let cluster_name = given(&args.cluster).or(Some(context.cluster.as_str()).filter(|name| !name.is_empty()));
        let mut cluster = match cluster_name {
            Some(name) => find_cluster(&config, name).ok_or_else(|| unknown("cluster", name))?,
            None => Cluster::default(),
        };
        let user_name = given(&args.user).or(given(&context.user));
        let mut user = match user_name {
            Some(name) => find_user(&config, name).ok_or_else(|| unknown("user", name))?,
            None => AuthInfo::default(),
        };

        // Use the in-cluster configuration only when nothing suggests that the user meant another cluster.
        let unconfigured = !files.named
            && config.clusters.is_empty()
            && malformed.is_empty()
            && user_name.is_none()
            && given(&args.server).is_none();
        let pod_server = environment.pod_server().filter(|_| unconfigured);
        if pod_server.is_some() {
            let mounted = |name| Some(environment.service_account.join(name).to_string_lossy().into_owned());
            cluster.server.clone_from(&pod_server);
            cluster.certificate_authority = mounted("ca.crt");
            user.token_file = mounted("token");
        }
        override_cluster(&mut cluster, args);
        override_user(&mut user, args);

        let source = match (context_name, &pod_server) {
            (_, Some(_)) => "the pod's service account".to_owned(),
            (Some(name), None) => format!("context {name:?} in {}", files.describe()),
            (None, None) if given(&args.server).is_some() => "the connection flags".to_owned(),
            (None, None) => files.describe(),
        };
        let misconfigured = |cause: &str| format!("{source}: {cause}");
        let server = given(&cluster.server).ok_or_else(|| {
            misconfigured(match (cluster_name, config.contexts.is_empty()) {
                (Some(_), _) => "the cluster has no server; set one with `kubectl config set-cluster`",
                (None, false) => "no cluster is selected; pass --context, or run `kubectl config use-context`",
                (None, true) => "no cluster is configured; set KUBECONFIG, or pass --kubeconfig or --server",
            })
        })?;
        let server = parse_server(server).ok_or_else(|| {
            misconfigured("the server's address is not valid; write it as https://HOST[:PORT][/PATH]")
        })?;
        check_user(&user).map_err(misconfigured)?;

        // kubectl takes the pod's namespace even for another cluster, and the namespace is part of a set's identity.
        let namespace = given(&args.namespace).or(given(&context.namespace)).map(str::to_owned);
        let namespace = namespace.or_else(|| environment.pod_namespace()).unwrap_or_else(|| "default".to_owned());
        // When a flag replaces the context's cluster, the context's name would mislead, so show the URL.
        let redirected = given(&args.server).or(given(&args.cluster)).is_some();
        let name = match context_name {
            _ if pod_server.is_some() => "in-cluster".to_owned(),
            Some(name) if !redirected => name.to_owned(),
            _ => url(&server),
        };
        Ok(Self { name, source, server, cluster, user, user_name: user_name.map(str::to_owned), namespace, files })
    }

    pub fn server_url(&self) -> String {
        url(&self.server)
    }

    pub fn uses_tls(&self) -> bool {
        self.server.scheme_str() == Some("https")
    }
}

fn url(server: &Uri) -> String {
    server.to_string().trim_end_matches('/').to_owned()
}

fn find_context(config: &Kubeconfig, name: &str) -> Option<Context> {
    config.contexts.iter().find(|entry| entry.name == name).map(|entry| entry.context.clone().unwrap_or_default())
}

fn find_cluster(config: &Kubeconfig, name: &str) -> Option<Cluster> {
    config.clusters.iter().find(|entry| entry.name == name).map(|entry| entry.cluster.clone().unwrap_or_default())
}

pub fn find_user(config: &Kubeconfig, name: &str) -> Option<AuthInfo> {
    let mut user = config.auth_infos.iter().find(|entry| entry.name == name)?.auth_info.clone().unwrap_or_default();
    for secret in [&mut user.token, &mut user.password, &mut user.client_key_data] {
        secret.take_if(|secret| secret.expose_secret().is_empty());
    }
    for field in [&mut user.username, &mut user.impersonate, &mut user.impersonate_uid] {
        field.take_if(|text| text.is_empty());
    }
    Some(user)
}

/// Overwrites `field` if `flag` was given, and says whether it was.
fn set<T: From<String>>(field: &mut Option<T>, flag: &Option<String>) -> bool {
    given(flag).map(|value| *field = Some(value.to_owned().into())).is_some()
}

fn override_cluster(cluster: &mut Cluster, args: &ConnectionArgs) {
    if set(&mut cluster.server, &args.server) {
        cluster.tls_server_name = None;
    }
    set(&mut cluster.tls_server_name, &args.tls_server_name);
    // Either flag replaces both the kubeconfig's CA and its insecure-skip-tls-verify.
    if args.insecure_skip_tls_verify == Some(true) || given(&args.certificate_authority).is_some() {
        cluster.insecure_skip_tls_verify = args.insecure_skip_tls_verify;
        cluster.certificate_authority.clone_from(&args.certificate_authority);
        cluster.certificate_authority_data = None;
    }
    if args.disable_compression == Some(true) {
        cluster.disable_compression = Some(true);
    }
}

fn override_user(user: &mut AuthInfo, args: &ConnectionArgs) {
    if set(&mut user.token, &args.token) {
        user.token_file = None;
    }
    if set(&mut user.client_certificate, &args.client_certificate) {
        user.client_certificate_data = None;
    }
    if set(&mut user.client_key, &args.client_key) {
        user.client_key_data = None;
    }
    set(&mut user.username, &args.username);
    set(&mut user.password, &args.password);
    set(&mut user.impersonate, &args.as_user);
    set(&mut user.impersonate_uid, &args.as_uid);
    if !args.as_user_extra.is_empty() {
        let extra = user.impersonate_user_extra.insert(Default::default());
        for (key, value) in &args.as_user_extra {
            extra.entry(key.clone()).or_default().push(value.clone());
        }
    }
    if !args.as_group.is_empty() {
        user.impersonate_groups = Some(args.as_group.clone());
    }
}

fn check_user(user: &AuthInfo) -> Result<(), &'static str> {
    let impersonates_details = user.impersonate_uid.is_some()
        || user.impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty())
        || user.impersonate_user_extra.as_ref().is_some_and(|extra| !extra.is_empty());
    if impersonates_details && user.impersonate.is_none() {
        return Err("a group, uid or extra field is impersonated without a user; add --as");
    }
    if (user.token.is_some() || user.token_file.is_some()) && (user.username.is_some() || user.password.is_some()) {
        return Err("the user has both a token and a password; keep one");
    }
    if user.exec.is_some() && user.auth_provider.is_some() {
        return Err("the user has both exec and auth-provider; keep one");
    }
    Ok(())
}

/// Reads a server's address, which is plain HTTP if it names no scheme.
fn parse_server(text: &str) -> Option<Uri> {
    let text = text.split(['?', '#']).next()?;
    let uri: Uri = if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }.ok()?;
    let (authority, host) = (uri.authority()?, uri.host()?);
    // `Uri` accepts a mistyped port, and would connect to the default one instead.
    let port_is_valid = authority.as_str() == host || authority.port_u16().is_some();
    let has_password = authority.as_str().contains('@');
    (matches!(uri.scheme_str()?, "http" | "https") && !host.is_empty() && port_is_valid && !has_password).then_some(uri)
}
