//! What is retried and what is not, and that no failure shows a Secret's values.

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use crate::{invariants::*, rig::*};

const PASSING_FAULTS: [fn() -> Action; 8] = [
    || Action::Status(429, "too many requests".into(), Some(0)),
    || Action::status(500, "etcdserver: leader changed"),
    || Action::Reply(502, json!("a gateway's own error page")),
    || Action::status(503, "the server is shutting down"),
    || Action::status(504, "the request timed out"),
    || Action::Reset,
    || Action::LoseReply,
    || Action::Cut(20),
];

/// Faults `percent` of all requests.
fn flaky(s: &Sandbox, seed: u64, percent: u8) -> Proxy {
    let mut rng = fastrand::Rng::with_seed(seed);
    Proxy::start(s, move |_| if rng.u8(..100) < percent { rng.choice(PASSING_FAULTS).unwrap()() } else { Action::Pass })
}

fn attempts(proxy: &Proxy, path_end: &str) -> usize {
    proxy.writes().iter().filter(|write| write.path.ends_with(path_end)).count()
}

#[test]
fn every_run_converges_with_a_tenth_of_its_requests_faulted() {
    let world = World::new("flaky");
    let (mut before, mut retried) = (world.members(), 0);
    for seed in 0..rounds(10, 50) {
        let (slots, when) = (random_slots(&mut fastrand::Rng::with_seed(seed), "abcd"), format!("seed {seed}"));
        let proxy = flaky(&world.s, seed, 10);
        let output = world.s.apply(world.input(&slots, seed)).via(&proxy).ok();
        proxy.settle();
        retried += u64::from(output.stderr.contains("retrying to"));
        let after = world.check_converged(&slots, seed, &when);
        check_spared(&slots, &before, &after, &when);
        world.check_tidy(&slots, &when);
        before = after;
    }
    assert!(retried > rounds(10, 50) / 2, "only {retried} runs met a fault");
}

#[test]
fn each_passing_fault_is_retried_visibly_and_the_outcome_is_still_right() {
    let s = Sandbox::new("retry");
    s.apply(configmap("0")).ok();
    for (old, fault) in PASSING_FAULTS.into_iter().enumerate() {
        let new = old + 1;
        // Each kind of request meets the fault once.
        let mut met = std::collections::HashSet::new();
        let proxy = Proxy::start(&s, move |seen| {
            let is_first = seen.path.contains("/namespaces/") && met.insert((seen.method.clone(), seen.path.clone()));
            if is_first { fault() } else { Action::Pass }
        });
        let output = s.apply(configmap(&new.to_string())).via(&proxy).ok().has("retrying to");
        output.has(format!("configmap/{new} created")).has(format!("configmap/{old} pruned"));
        assert_eq!((s.names("configmap"), lock_of(&s)), (vec![new.to_string()], None));
    }
}

#[test]
fn a_hung_request_is_given_up_and_sent_again() {
    let s = Sandbox::new("hang");
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/configmaps/a"), Action::Hang);
    s.apply(configmap("a")).arg("--request-timeout=4s").via(&proxy).ok().has("did not answer within 4s");
    assert!(s.exists("configmap/a"));
}

#[test]
fn retry_after_is_honoured() {
    let s = Sandbox::new("retry-after");
    let (times, arrivals) = mpsc::channel();
    let mut refusal = Some(Action::Status(429, "too many requests".into(), Some(1)));
    let proxy = Proxy::start(&s, move |seen| {
        let is_it = seen.is("PATCH", "/configmaps/a") && times.send(Instant::now()).is_ok();
        refusal.take_if(|_| is_it).unwrap_or(Action::Pass)
    });
    s.apply(configmap("a")).via(&proxy).ok();
    let arrivals: Vec<_> = arrivals.try_iter().collect();
    assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(1));
}

#[test]
fn a_list_whose_token_expires_starts_again() {
    let s = Sandbox::new("expired");
    s.apply([configmap("a"), configmap("stale")]).ok();
    let mut first_page =
        Some(Action::Reply(200, json!({"metadata": {"continue": "old", "resourceVersion": "999999999"}, "items": []})));
    let proxy = Proxy::start(&s, move |seen| match seen.param("continue") {
        Some("old") => Action::status(410, "the continue token is too old"),
        _ => first_page.take_if(|_| seen.is("GET", "/configmaps")).unwrap_or(Action::Pass),
    });
    s.apply(configmap("a")).via(&proxy).ok().has("retrying to").has("too old");
    assert_eq!(s.names("configmap"), ["a"]);
}

#[test]
fn a_wait_outlives_watches_that_close_break_or_expire() {
    let s = Sandbox::new("watches");
    s.apply([configmap("a"), held(configmap("held"))]).ok();
    let last = Action::before(|s| finalize(s, "configmap/held"));
    let mut script = [Action::Close(Duration::ZERO), Action::Reset, Action::status(410, "too old"), last].into_iter();
    let proxy = Proxy::start(&s, move |seen| seen.is_watch().then(|| script.next()).flatten().unwrap_or(Action::Pass));
    s.apply(configmap("a")).arg("--wait").via(&proxy).ok().has("configmap/held pruned").has("retrying to");
    assert_eq!(s.names("configmap"), ["a"]);
}

#[test]
fn a_webhook_that_is_not_serving_yet_is_waited_for() {
    let s = Sandbox::new("webhook");
    let webhook = json!({
        "name": "late.example.com",
        "clientConfig": {"service": {"namespace": s.ns, "name": "absent"}},
        "objectSelector": {"matchLabels": {"checked-by": s.ns}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let configuration = Doc::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &s.ns);
    s.create(configuration.set("/webhooks", json!([webhook])), "rig");
    let checked = configmap("a").label("checked-by", &s.ns);
    let probe = format!("/api/v1/namespaces/{}/configmaps?dryRun=All", s.ns);
    eventually("the webhook is called", || s.plane.request("POST", &probe, &checked.0).0 == 500);

    let running = s.apply(&checked).spawn();
    running.wait_for_output("failed calling webhook");
    s.delete(&format!("validatingwebhookconfiguration/{}", s.ns));
    running.wait().exits(0).has("configmap/a created");
}

#[test]
fn permanent_errors_are_sent_once_and_lasting_faults_are_given_up() {
    let s = Sandbox::new("permanent");
    s.apply(configmap("stale")).ok();
    let proxy = Proxy::start(&s, |seen| match () {
        () if seen.is("PATCH", "/configmaps/forbidden") => Action::status(403, "not for you"),
        () if seen.is("PATCH", "/configmaps/cursed") => Action::status(500, "it never works"),
        () => Action::Pass,
    });
    // The server reports an unknown field as its own fault, with a 500.
    let unknown = configmap("unknown").set("/dta/key", "value");
    let invalid = configmap("invalid").set("/data/no spaces", "value");
    let input = [unknown, invalid, configmap("forbidden"), configmap("cursed")];
    s.apply(input).via(&proxy).fails(1).has("4 failed").has("it never works");
    assert_eq!(["/unknown", "/invalid", "/forbidden", "/cursed"].map(|name| attempts(&proxy, name)), [1, 1, 1, 6]);
    assert_eq!((s.names("configmap"), lock_of(&s)), (vec!["stale".into()], None));
}

#[test]
fn an_unreachable_server_fails_with_a_plain_message() {
    let s = Sandbox::new("unreachable");
    // Bound and not listening: the port refuses connections, and no other test can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let server = format!("https://{}", socket.local_addr().unwrap());
    let output = s.apply(configmap("a")).args(&format!("--server={server} -o json")).fails(1);
    let output = output.has("cannot reach the server").has(&server).has("check the context");
    // Five requests start together, and each is repeated twice at most.
    assert!(output.stdout.matches("\"retrying\"").count() <= 10, "{output}");
}

#[test]
fn secret_values_are_masked_when_the_server_quotes_them() {
    let s = Sandbox::new("quoted");
    s.apply([secret("changed"), secret("stale")]).ok();
    let quote = "hunter2 (aHVudGVyMg==) may not become swordfish (c3dvcmRmaXNo)";
    let changed = Doc::new("v1", "Secret", "changed").set("/stringData/password", "swordfish");
    for (code, command) in [(400, "apply set"), (500, "apply set -o json"), (422, "apply set -v 9"), (403, "diff set")]
    {
        let proxy = Proxy::start(&s, move |seen| match seen.is("PATCH", "/secrets/changed") {
            true => Action::status(code, quote),
            false => Action::Pass,
        });
        let output = s.plugin(command).args("-f -").stdin(&changed).via(&proxy).run().has("may not become");
        output.lacks("hunter2").lacks("aHVudGVyMg").lacks("swordfish").lacks("c3dvcmRmaXNo");
    }
    let proxy = Proxy::once(&s, |seen| seen.method == "DELETE", Action::status(403, "hunter2 is in use"));
    s.apply(secret("changed")).via(&proxy).fails(1).has("is in use").lacks("hunter2");
}

#[test]
fn a_malformed_secret_fails_without_showing_its_values() {
    let s = Sandbox::new("malformed");
    let mut shown = Vec::new();
    for body in [
        "stringData: {pin: 73195046}",
        "data: {pin: 73195046}",
        "data: {pin: '73195046!'}",
        "stringData: {pin: 73195046.5}",
        "stringData: {pin: [x73195046]}",
        "stringData: {pin: {nested: x73195046}}",
        "stringData: pin=73195046",
        "data: [pin=73195046]",
        "stringdata: {pin: x73195046}",
        "stringData: {pin: *73195046}",
        "stringData: {pin: !!int x73195046}",
        "stringData: {pin: \"73195046}",
    ] {
        let output = s.apply(format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\n{body}\n")).fails(1);
        // Go prints a large number as 7.3195046e+07.
        shown.extend(output.to_string().contains("3195046").then(|| format!("{body}\n{}", output.stderr)));
    }
    assert!(shown.is_empty(), "{}", shown.join("\n"));
}

#[test]
fn a_run_finishes_under_a_server_that_sheds_its_requests() {
    let s = Sandbox::new("shed");
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]));
    let (version, shares) = match s.plane.minor_version() {
        ..29 => ("flowcontrol.apiserver.k8s.io/v1beta2", "assuredConcurrencyShares"),
        _ => ("flowcontrol.apiserver.k8s.io/v1", "nominalConcurrencyShares"),
    };
    let mut limited = json!({shares: 1, "limitResponse": {"type": "Reject"}});
    if s.plane.minor_version() >= 29 {
        limited["borrowingLimitPercent"] = 0.into();
    }
    let level = Doc::new(version, "PriorityLevelConfiguration", &s.ns)
        .set("/spec", json!({"type": "Limited", "limited": limited}));
    let all = json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]});
    let rule = json!({"subjects": [{"kind": "User", "user": {"name": user.name}}], "resourceRules": [all]});
    let spec = json!({"matchingPrecedence": 2, "priorityLevelConfiguration": {"name": s.ns}, "rules": [rule]});
    s.kubectl("create -f -").stdin([level, Doc::new(version, "FlowSchema", &s.ns).set("/spec", spec)]).ok();
    s.kubectl("wait --for=condition=Dangling=false flowschema").arg(&s.ns).ok();

    let input = Vec::from_iter((0..100).map(|number| configmap(&format!("c{number}"))));
    s.apply(&input).user(&user).ok().has("retrying").has("100 created");
    assert_eq!(s.names("configmap").len(), 100);
}
