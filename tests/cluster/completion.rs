//! Tab completion, in shells and through kubectl.

use crate::rig::*;

#[test]
fn completion_offers_commands_values_and_the_sets_that_exist() {
    let (s, elsewhere) = (Sandbox::new("complete"), Sandbox::new("complete"));
    s.plugin("apply shop -f -").stdin(configmap("a")).ok();
    elsewhere.plugin("apply cm/far -f -").stdin(configmap("a")).ok();
    let helper = s.file("kubectl_complete-applyset", s.plugin("completion kubectl").ok().stdout.as_str());
    s.program("chmod", "+x").arg(&helper).ok();
    let through_kubectl = |words: &str| {
        s.program("bash", "-c").arg(format!("PATH=$PATH:$PWD kubectl __complete applyset {words}")).ok().stdout
    };
    assert_eq!(through_kubectl("di"), "diff\ndisband\n:4\n");
    assert_eq!(through_kubectl("view ''"), "shop\n:4\n");
    assert_eq!(through_kubectl(&format!("delete -n {} ''", elsewhere.ns)), "configmap/far\n:4\n");
    assert_eq!(through_kubectl("apply shop --adopt=u"), "unowned\n:4\n");

    let in_bash = "source <(kubectl applyset completion bash); COMP_WORDS=(kubectl-applyset status s); COMP_CWORD=2; \
                   $(complete -p kubectl-applyset | sed 's/.*-F //; s/ .*//') kubectl-applyset s status; echo ${COMPREPLY[*]}";
    assert_eq!(s.program("bash", "-c").arg(in_bash).ok().stdout, "shop\n");
    for shell in ["zsh", "fish", "powershell"] {
        s.plugin(&format!("completion {shell}")).ok().has("KUBECTL_APPLYSET_COMPLETE");
    }
}
