//! A `caBundle` that the manifest leaves for a certificate injector to fill.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::write_as;
use crate::{backends::validating_webhook, convergence::*, rig::*};

/// Nothing, and a newline.
const PLACEHOLDERS: [&str; 2] = ["", "Cg=="];

/// An object with a `caBundle`, in a sandbox of its own.
struct Holder {
    s: Sandbox,
    doc: Doc,
    reference: String,
    pointer: &'static str,
}

impl Holder {
    fn webhook(kind: &str) -> Self {
        let s = Sandbox::new("bundle");
        let reference = format!("{}/{}", kind.to_lowercase(), s.unique("hook"));
        let doc = validating_webhook(&s).set("/kind", kind);
        Self { s, doc, reference, pointer: "/webhooks/0/clientConfig/caBundle" }
    }

    /// With one version, so that the server has nothing to convert.
    fn crd() -> Self {
        let s = Sandbox::new("bundle");
        let service = json!({"namespace": s.ns, "name": "hook"});
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}});
        let doc = crd(&s.group(), "Widget").set("/spec/conversion", json!({"strategy": "Webhook", "webhook": webhook}));
        let reference = format!("customresourcedefinition/widgets.{}", s.group());
        Self { s, doc, reference, pointer: "/spec/conversion/webhook/clientConfig/caBundle" }
    }

    fn with(&self, bundle: &str) -> Doc {
        self.doc.clone().set(self.pointer, bundle)
    }

    fn authority(&self, file: &str) -> String {
        BASE64_STANDARD.encode(std::fs::read(self.s.plane.dir().join(file)).unwrap())
    }

    fn inject(&self, bundle: &str) {
        write_as(&self.s, "cainjector", &self.reference, self.pointer, bundle);
    }

    fn live(&self) -> Value {
        field(&self.s, &self.reference, self.pointer)
    }

    #[track_caller]
    fn check_injection_stays(&self, placeholder: &str) {
        let (s, doc, real) = (&self.s, self.with(placeholder), self.authority("ca.crt"));
        settle_with(s, &doc, |command| command.arg("--timeout=30s"));
        self.inject(&real);
        settle(s, &doc, "");
        for (revision, flags) in [("2", ""), ("3", "--force-conflicts")] {
            settle(s, doc.clone().label("revision", revision), flags).reports(&self.reference, "configured");
            assert_eq!(self.live(), real, "{placeholder:?} {flags}");
        }
    }
}

#[test]
fn a_placeholder_leaves_a_webhooks_injected_bundle() {
    for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
        for placeholder in PLACEHOLDERS {
            Holder::webhook(kind).check_injection_stays(placeholder);
        }
    }
}

#[test]
fn an_empty_bundle_leaves_a_crds_injected_one() {
    Holder::crd().check_injection_stays("");
}

/// Newer servers do not establish a CRD whose bundle holds no certificate.
#[test]
fn a_placeholder_neither_holds_up_a_new_crd_nor_replaces_its_injected_bundle() {
    Holder::crd().check_injection_stays("Cg==");
}

#[test]
fn a_placeholder_leaves_a_real_bundle_that_the_set_itself_applied() {
    for holder in [Holder::webhook("ValidatingWebhookConfiguration"), Holder::crd()] {
        let real = holder.authority("ca.crt");
        holder.s.apply(holder.with(&real)).ok();
        for placeholder in PLACEHOLDERS {
            settle(&holder.s, holder.with(placeholder).label("length", &placeholder.len().to_string()), "");
            assert_eq!(holder.live(), real);
        }
    }
}

#[test]
fn a_real_bundle_in_the_manifest_is_an_ordinary_field() {
    let holder = Holder::webhook("ValidatingWebhookConfiguration");
    let [first, second] = ["ca.crt", "client-ca.crt"].map(|file| holder.authority(file));
    for bundle in ["Cg==", &first, &second] {
        settle(&holder.s, holder.with(bundle), "");
    }
    assert_eq!(holder.live(), second);
    holder.inject(&first);
    holder.s.apply(holder.with(&second)).fails(1).has("cainjector");
}
