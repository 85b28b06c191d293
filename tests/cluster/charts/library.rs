//! A chart through the library.

use std::os::unix::fs::PermissionsExt;

use kubectl_applyset::{
    ApplyOptions, DeleteOptions, Engine, Hooks, Outcome, SetRef,
    manifest::Input,
    source::{Chart, ChartOptions},
};

use super::data;
use crate::rig::*;

#[tokio::test]
async fn a_program_diffs_plans_applies_and_deletes_a_chart_in_the_sets_own_namespace() {
    let (s, elsewhere) = (Sandbox::new("chart-library"), Sandbox::new("chart-client"));
    let hook = configmap("goodbye").annotate("helm.sh/hook", "pre-delete").to_string();
    let facts = data(r#"is: "{{ .Release.Namespace }} {{ .Values.a }}""#);
    s.chart("shop", &[("templates/facts.yaml", &facts), ("templates/hook.yaml", &hook)]);
    // The real Helm, with a warning, and with the sandbox's home in place of this process's.
    let (real, home) = (s.helm("env HELM_BIN").ok().stdout, s.home());
    let script =
        format!("#!/bin/sh\necho careful >&2\nunset KUBECONFIG\nHOME={home:?} exec {:?} \"$@\"\n", real.trim());
    let helm = s.file("helm", script);
    std::fs::set_permissions(&helm, std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut values = ChartOptions::default();
    values.helm = Some(helm);
    values.set.push("a=1".into());
    let (chart, engine) = (Chart::new(s.dir().join("shop"), values), Engine::new(elsewhere.client()));
    let (set, mut options) = ("set".parse::<SetRef>().unwrap().in_namespace(&s.ns), ApplyOptions::default());
    options.hooks = Hooks::Run;

    // A task of its own, which shows that the future is `Send`.
    let run = tokio::spawn(async move {
        let diff = chart.run(&engine, &set, Input::new(), |input| engine.diff(&set, input, &options)).await.unwrap();
        assert_eq!(diff.warnings, ["helm: careful"]);
        let plan = chart.run(&engine, &set, Input::new(), |input| engine.plan(&set, input, &options)).await.unwrap();
        assert_eq!((diff.count(Outcome::Created), plan.report().count(Outcome::Created)), (1, 1));
        chart.run(&engine, &set, Input::new(), |input| engine.apply(&set, input, &options)).await.unwrap();
        assert_eq!(s.object("configmap/facts")["data"]["is"], format!("{} 1", s.ns));

        let deleted = chart.run(&engine, &set, Input::new(), |input| async {
            engine.delete_with_hooks(&set, input.await, &DeleteOptions::default()).await
        });
        let deleted = deleted.await.unwrap();
        assert!(deleted.objects.iter().any(|result| result.object.name == "goodbye"), "{deleted:?}");
        assert_eq!(deleted.warnings, ["helm: careful"]);
        assert!(!s.exists("configmap/facts"));
    });
    run.await.unwrap();
}
