//! What errors and events tell a program.

use std::error::Error as _;

use kubectl_applyset::ServerStatus;

use super::*;

#[tokio::test]
async fn an_error_has_the_servers_status_as_its_source() {
    let s = Sandbox::new("lib-status");
    let proxy = Proxy::once(&s, |seen| seen.is("GET", "/secrets/set"), Action::status(403, "not for you"));
    let error = apply(&Engine::new(proxy.client()), &[configmap("a")], defaults).await.unwrap_err();
    let source = error.source().unwrap().downcast_ref::<ServerStatus>().unwrap();
    assert_eq!((error.kind(), source.code, source.message.as_str()), (ErrorKind::Cluster, 403, "not for you"));

    let invalid = configmap("bad").set("/data/a b", "x");
    let error = apply(&Engine::new(s.client()), &[invalid], defaults).await.unwrap_err();
    let status = error.status().unwrap();
    assert_eq!((status.code, status.reason.as_str()), (422, "Invalid"));
    assert_eq!(error.report().unwrap().objects[0].status.as_ref(), Some(status));
}

#[tokio::test]
async fn an_error_without_an_answer_has_the_clients_error_as_its_source() {
    let s = Sandbox::new("lib-source");
    let proxy = Proxy::start(&s, |_| Action::Reset);
    let error = apply(&Engine::new(proxy.client()), &[configmap("a")], defaults).await.unwrap_err();
    assert!(error.status().is_none() && error.source().unwrap().is::<kube::Error>(), "{error:?}");
}

#[tokio::test]
async fn messages_name_options_unless_the_caller_has_its_own_names() {
    let s = Sandbox::new("lib-names");
    s.create(configmap("a").annotate("meta.helm.sh/release-name", "shop"), "helm");
    let engine = Engine::new(s.client());
    let message = apply(&engine, &[configmap("a")], defaults).await.unwrap_err().to_string();
    assert!(message.contains("`adopt = All`") && !message.contains("--"), "{message}");

    let engine = engine.name_options(|option, value| Some(format!("spec.{option}: {}", value?)));
    let message = apply(&engine, &[configmap("a")], defaults).await.unwrap_err().to_string();
    assert!(message.contains("move it here with spec.adopt: All"), "{message}");
}

#[tokio::test]
async fn every_event_carries_the_id_of_its_set() {
    let s = Sandbox::new("lib-ids");
    let events = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&events);
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/deployments/web"), Action::status(500, "busy"));
    let engine = Engine::new(proxy.client()).on_event(move |event| sink.lock().unwrap().push(event.clone()));
    let impatient =
        |options: &mut ApplyOptions| (options.wait, options.timeout) = (Wait::All, Duration::from_millis(1));
    apply(&engine, &[deployment("web")], impatient).await.unwrap_err();

    let (events, id) = (events.lock().unwrap(), crate::invariants::set_id(&s));
    assert!(events.iter().all(|event| event.set() == Some(&id) && json!(event)["set"] == id), "{events:#?}");
    for name in ["started", "planned", "retrying", "object", "waiting", "waited", "error"] {
        assert!(events.iter().any(|event| json!(event)["event"] == name), "no {name} in {events:#?}");
    }
}
