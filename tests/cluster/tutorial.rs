//! Types the commands of docs/tutorial.md, and expects the output that it shows, where `…` stands for anything.

use crate::rig::*;

fn matches(shown: &str, output: &str) -> bool {
    let mut rest = output;
    for part in shown.split('…').map(str::trim) {
        let Some(start) = rest.find(part) else { return false };
        rest = &rest[start + part.len()..];
    }
    shown.trim_end().ends_with('…') || rest.trim().is_empty()
}

#[test]
fn the_tutorial_goes_as_it_says() {
    let s = Sandbox::new("tutorial");
    let blocks = |language: &str| -> Vec<&str> {
        let starts = include_str!("../../docs/tutorial.md").split(language).skip(1);
        starts.map(|rest| rest.split("```").next().unwrap()).collect()
    };
    let (commands, outputs) = (blocks("```sh\n"), blocks("```text\n"));
    assert_eq!((commands.len(), outputs.len()), (10, 10));
    for (commands, shown) in commands.into_iter().zip(outputs) {
        let output = s.program("bash", "-ec").arg(format!("exec 2>&1\n{commands}")).run();
        assert!(matches(&shown.replace("context throwaway", "context test"), &output.stdout), "{shown}\n{output}");
    }
}
