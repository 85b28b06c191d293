//! Unusual certificates, which OpenSSL makes and serves.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use super::{USER, both_connect, configure, kubectl_list, list, sandbox};
use crate::rig::*;

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const P384: &str = "ec -pkeyopt ec_paramgen_curve:P-384";
const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";
const NAME: &str = "subjectAltName=IP:127.0.0.1";

fn shell(s: &Sandbox, script: &str) {
    s.program("sh", "-ec").arg(script).ok();
}

/// Writes `NAME.crt` and `NAME.key`. `signing` names the issuer, and `extensions` has spaces between them.
fn issue(s: &Sandbox, name: &str, key: &str, signing: &str, extensions: &str) {
    s.file("extensions", extensions.replace(' ', "\n"));
    shell(
        s,
        &format!(
            "openssl req -new -newkey {key} -nodes -keyout {name}.key -subj /CN={name} -out request
         openssl x509 -req -in request -days 1 -set_serial 2 -extfile extensions -out {name}.crt {signing}"
        ),
    );
}

fn authority(s: &Sandbox, name: &str, key: &str) {
    issue(s, name, key, &format!("-signkey {name}.key"), "basicConstraints=critical,CA:true");
}

/// Answers with a web page, as `server.crt`.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and(self.0.wait()).ok();
    }
}

/// Whether kubectl gets through, and what the plugin says. It has got through if it objects to the web page.
fn visit(s: &Sandbox, trusted: &str, options: &str) -> (bool, Result<(), String>) {
    let arguments = format!(
        "s_server -accept 127.0.0.1:0 -www -cert server.crt -key server.key -cipher DEFAULT@SECLEVEL=0 {options}"
    );
    let mut command = Command::new("openssl");
    command.args(arguments.split_whitespace()).current_dir(s.dir()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Server(command.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines();
    let address = lines.find_map(|line| Some(line.unwrap().strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let flags = format!("-s https://{address} --token any {trusted}");
    let theirs = s.kubectl("get --raw /").args(&flags).env("KUBECONFIG", "none").run().code == 0;
    let said = list(s, &flags).fails(1).stderr;
    (theirs, if said.contains("is not the Kubernetes API's") { Ok(()) } else { Err(said) })
}

#[test]
fn every_curve_goes_with_every_hash() {
    let s = Sandbox::new("curves");
    for (key, hash, protocol) in [
        (P521, "sha512", "-tls1_3"),
        (P521, "sha384", "-tls1_2"),
        (P521, "sha256", ""),
        (P384, "sha512", ""),
        (P256, "sha512", "-tls1_2"),
        ("rsa:2048", "sha512", ""),
    ] {
        authority(&s, "ca", key);
        issue(&s, "server", key, &format!("-CA ca.crt -CAkey ca.key -{hash}"), NAME);
        for trusted in ["--certificate-authority ca.crt", "--insecure-skip-tls-verify"] {
            assert_eq!(visit(&s, trusted, protocol), (true, Ok(())), "{key} {hash} {trusted}");
        }
        authority(&s, "ca", key);
        let (theirs, ours) = visit(&s, "--certificate-authority ca.crt", protocol);
        assert!(!theirs && ours.is_err(), "{key} {hash} from an impostor");
    }
}

#[test]
fn a_pinned_leaf_any_usage_and_a_damaged_bundle_are_judged_as_by_kubectl() {
    let s = Sandbox::new("pinned");
    authority(&s, "ca", P256);
    let block = |text| format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    s.file("damaged", block("not base64!") + &block("AAAA") + "-----BEGIN CERTIFICATE-----\nAA\n");
    shell(&s, "cat damaged ca.crt >bundle.crt");
    let (issued, own) = ("-CA ca.crt -CAkey ca.key", "-signkey server.key");
    for (signing, extensions, trusted, is_taken) in [
        (issued, "", "server", true),
        (own, "basicConstraints=critical,CA:true", "server", true),
        (own, "basicConstraints=critical,CA:true", "ca", false),
        (own, "basicConstraints=critical,CA:true extendedKeyUsage=clientAuth", "server", false),
        (issued, "subjectAltName=DNS:other.test", "server", false),
        (issued, "extendedKeyUsage=anyExtendedKeyUsage", "ca", true),
        (issued, "extendedKeyUsage=clientAuth", "ca", false),
        (issued, "", "bundle", true),
    ] {
        issue(&s, "server", P256, signing, &format!("{NAME} {extensions}"));
        let (theirs, ours) = visit(&s, &format!("--certificate-authority {trusted}.crt"), "");
        assert_eq!((theirs, ours.is_ok()), (is_taken, is_taken), "{signing} {extensions} {trusted}: {ours:?}");
    }

    let mut expired = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let key = rcgen::KeyPair::generate().unwrap();
    s.file("server.crt", expired.self_signed(&key).unwrap().pem());
    s.file("server.key", key.serialize_pem());
    let (theirs, ours) = visit(&s, "--certificate-authority server.crt", "");
    assert!(!theirs && ours.unwrap_err().contains("Expired"));
}

#[test]
fn a_short_rsa_key_is_refused_with_its_certificates_name_and_the_reason() {
    let s = Sandbox::new("short-key");
    for (authoritys, servers, name) in [("rsa:1024", P256, "CN=ca"), (P256, "rsa:1024", "CN=server")] {
        authority(&s, "ca", authoritys);
        issue(&s, "server", servers, "-CA ca.crt -CAkey ca.key", NAME);
        let (theirs, ours) = visit(&s, "--certificate-authority ca.crt", "");
        let said = ours.unwrap_err();
        assert!(theirs && said.contains(&format!("{name:?} has an RSA key of 1024 bits")), "{said}");
    }
}

#[test]
fn a_client_key_may_be_on_p521_and_may_not_be_short() {
    let s = sandbox("client-keys");
    let signing = format!("-CA {0}/client-ca.crt -CAkey {0}/client-ca.key", s.plane.dir().display());
    configure(&s, &[(USER, json!({"client-certificate": "../admin.crt", "client-key": "../admin.key"}))]);
    issue(&s, "admin", P521, &signing, "extendedKeyUsage=clientAuth");
    both_connect(&s, "");
    shell(&s, "openssl ec -in admin.key -out sec1 && mv sec1 admin.key");
    both_connect(&s, "");
    issue(&s, "admin", "rsa:1024", &signing, "extendedKeyUsage=clientAuth");
    kubectl_list(&s, "").ok();
    list(&s, "").fails(1).has(r#""CN=admin" has an RSA key of 1024 bits"#);
}
