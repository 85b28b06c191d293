//! Runs the commands of the recipes in docs/ci.md, under the rights that the page gives.

use crate::rig::*;

/// The YAML blocks of the page.
fn blocks() -> Vec<Value> {
    let blocks =
        include_str!("../../docs/ci.md").split("```yaml").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    blocks.flat_map(|block| block.split("\n---\n")).map(|text| serde_yaml::from_str(text).unwrap()).collect()
}

fn rules(role: &str) -> Value {
    blocks().into_iter().find(|block| block["metadata"]["name"] == role).unwrap()["rules"].clone()
}

/// The commands of `job` that talk to the cluster.
fn commands(recipe: &Value, job: &str) -> String {
    let steps = recipe["jobs"][job]["steps"].as_array().or(recipe[job]["script"].as_array()).unwrap().iter();
    let scripts = steps.filter_map(|step| step.as_str().or(step["run"].as_str()));
    let commands = Vec::from_iter(scripts.filter(|script| script.starts_with("kubectl ")));
    assert!(!commands.is_empty(), "{job} has no command");
    commands.join("\n")
}

#[test]
fn the_deployers_role_is_enough_without_a_plan_too() {
    let s = Sandbox::new("role");
    let user = s.user_with(rules("deployer"));
    s.plugin("apply shop -f -").stdin(&[configmap("a"), service("a"), deployment("a")]).user(&user).ok();
    s.plugin("diff shop -f -").stdin(configmap("a")).user(&user).fails(1).lacks("error");
    s.plugin("apply shop -f - --wait").stdin(configmap("a")).user(&user).ok().lacks("warning");
    assert!(s.exists("configmap/a") && !s.exists("deployment/a") && !s.exists("service/a"));
}

#[test]
fn both_recipes_work_with_the_rights_that_the_page_gives() {
    let recipes =
        Vec::from_iter(blocks().into_iter().filter(|block| block["jobs"].is_object() || block["stages"].is_array()));
    assert_eq!(recipes.len(), 2);
    for recipe in recipes {
        let s = Sandbox::new("pipeline");
        let [reviewer, deployer] = ["reviewer", "deployer"].map(|role| s.user_with(rules(role)));
        let previewer = s.user_with(json!([]));
        s.grant_cluster_wide(&previewer, rules("previewer"));
        let run = |job: &str, user: &User| {
            let script = s.program("bash", "-euo pipefail -c").arg(commands(&recipe, job)).user(user);
            script
                .env("NAMESPACE", &s.ns)
                .env("PREVIEW", s.unique("pr-7"))
                .env("COMMIT", "abc123")
                .env("KUBECTL_APPLYSET_PLAN_KEY", "key")
        };
        let web = deployment("web").annotate("config.kubernetes.io/skip-waiting-for-reconciliation", "true");
        let release = |rest: &[Doc]| {
            s.file("manifests/app/all.yaml", [&[web.clone(), service("web"), secret("login")], rest].concat())
        };

        for (rest, change) in
            [([configmap("one")], "4 created"), ([configmap("two")], "1 created, 3 unchanged, 1 pruned")]
        {
            release(&rest);
            run("plan", &reviewer).ok();
            assert!(std::fs::read_to_string(s.dir().join("comment.md")).unwrap().contains(change));
            run("apply", &reviewer).fails(1);
            run("apply", &deployer).ok().has(change);
        }
        assert_eq!(s.names("configmap"), ["two"]);
        s.plugin("list").ok().has("abc123");

        run("drift", &reviewer).ok().has("no drift");
        s.kubectl("scale deployment/web --replicas=5").ok();
        run("drift", &reviewer).fails(1).has("1 drifted");

        run("preview", &previewer).ok();
        assert!(s.exists(&format!("{}/configmap/two", s.unique("pr-7"))));
        run("teardown", &previewer).ok();
        assert!(!crate::invariants::is_alive(&s, &format!("namespace/{}", s.unique("pr-7"))));
        run("teardown", &previewer).ok();
    }
}
