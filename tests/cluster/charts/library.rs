//! A chart through the library.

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
    // Helm warns when a plain value is given in place of a table.
    s.chart("shop", &[("templates/facts.yaml", &facts), ("templates/hook.yaml", &hook), ("values.yaml", "a: {b: c}")]);
    let mut values = ChartOptions::default();
    values.helm = Some(s.helm("env HELM_BIN").ok().stdout.trim().into());
    values.set.push("a=1".into());
    let (chart, engine) = (Chart::new(s.dir().join("shop"), values), Engine::new(elsewhere.client()));
    let (set, mut options) = ("set".parse::<SetRef>().unwrap().in_namespace(&s.ns), ApplyOptions::default());
    options.hooks = Hooks::Run;

    // A task of its own, which shows that the future is `Send`.
    let run = tokio::spawn(async move {
        let diff = chart.run(&engine, &set, Input::new(), |input| engine.diff(&set, input, &options)).await.unwrap();
        assert!(diff.warnings.iter().any(|warning| warning.starts_with("helm: ")), "{:?}", diff.warnings);
        let plan = chart.run(&engine, &set, Input::new(), |input| engine.plan(&set, input, &options)).await.unwrap();
        assert_eq!((diff.count(Outcome::Created), plan.report().count(Outcome::Created)), (1, 1));
        chart.run(&engine, &set, Input::new(), |input| engine.apply(&set, input, &options)).await.unwrap();
        assert_eq!(s.object("configmap/facts")["data"]["is"], format!("{} 1", s.ns));

        let deleted = chart.run(&engine, &set, Input::new(), |input| async {
            engine.delete_with_hooks(&set, input.await, &DeleteOptions::default()).await
        });
        let deleted = deleted.await.unwrap();
        assert!(deleted.objects.iter().any(|result| result.object.name == "goodbye"), "{deleted:?}");
        assert!(!s.exists("configmap/facts"));
    });
    run.await.unwrap();
}
