//! What the tests stand on: a real control plane, a sandbox in it, programs to run, and a proxy that misbehaves.
//!
//! Everything blocks (in `#[tokio::test]` too), panics with the reason when it cannot do its job, and gives up on a
//! wait after a generous deadline. Start a file with `use crate::rig::*;`.
//!
//! ```ignore
//! let s = Sandbox::new("prune");
//! s.apply(&[configmap("a"), configmap("b").set("/data/key", "other")]).ok();
//! s.apply(configmap("a")).ok().has("configmap/b pruned").lacks("failed");
//! assert_eq!(s.names("configmap"), ["a"]);
//! ```
//!
//! # Where a test runs
//! [`Sandbox::new`] is a namespace (`s.ns`) and a folder of its own on the shared [`ControlPlane`]. Name anything
//! cluster-scoped with `s.unique("x")`, and a CRD's group with `s.group()`. A test that disturbs or scans the whole
//! cluster uses `Sandbox::on(&ControlPlane::fresh(), "label")`. A Node on a shared control plane needs a `NoSchedule`
//! taint, or it gets a pod of every other test's DaemonSet.
//!
//! Garbage collection, namespace deletion (5 s at least), Endpoints, service accounts and ClusterRole aggregation
//! work. The controllers of workloads are off, so that a test can write a `status` that stays;
//! [`ControlPlane::with_workloads`] has them, and a [`Kubelet`] plays back what a real one wrote of its pods. The garbage
//! collector learns of a new CRD within 30 s.
//!
//! # Running programs
//! `s.plugin("…")`, `s.kubectl("…")`, `s.helm("…")`, `s.apply(input)` and `s.kubectl_apply_set(input)` return a
//! [`Cmd`]. Finish it with `.ok()`, `.fails(code)`, `.run()` or `.spawn()`. [`Input`] is text, a [`Doc`] or a list.
//!
//! # Judging and changing the cluster
//! `s.get`, `object`, `exists`, `names`, `hints`, `create`, `server_apply`, `patch`, `patch_status` and `delete` talk
//! to the server directly. They take references of the form `[NAMESPACE/]KIND[.GROUP]/NAME`: `configmap/a`,
//! `widget.example.com/w`, `other/deployment/web`. [`eventually`] waits for a controller. `s.user_with(rules)` makes a
//! [`User`] with few rights, `s.audit(…)` reads the server's log of one, and `s.client()` a `kube::Client`.
//!
//! # Faults and races
//! A [`Proxy`] asks a rule for an [`Action`] on each request, and keeps a log. A [`Webhook`] can deny writes.
//!
//! ```ignore
//! let proxy = Proxy::start(&s, |seen| match seen.is("DELETE", "/configmaps/b") {
//!     true => Action::before(|s| s.patch("configmap/b", json!({"metadata": {"labels": null}}), "thief")),
//!     false => Action::Pass,
//! });
//! s.apply(configmap("a")).via(&proxy).ok();
//! assert!(proxy.writes().iter().any(|write| write.code == Some(409)));
//! ```

mod audit;
mod command;
mod control_plane;
mod fixtures;
mod helm;
mod http;
mod kubelet;
mod objects;
mod process;
mod proxy;
mod resources;
mod sandbox;
mod users;
mod waiting;
mod webhook;

pub use command::Cmd;
pub use control_plane::{ControlPlane, TOOLS};
pub use fixtures::{Doc, Input, configmap, crd, custom, deployment, namespace, secret, service};
pub use kubelet::{Kubelet, play};
pub use process::{Output, Running};
pub use proxy::{Action, Proxy, Seen};
pub use sandbox::Sandbox;
pub use serde_json::{Value, json};
pub use users::User;
pub use waiting::eventually;
pub use webhook::Webhook;
