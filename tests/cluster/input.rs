//! Input through the command line: its sources, its formats and its errors.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use crate::rig::*;

fn yaml(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  key: |\n    two\n    lines\n")
}

/// A URL that answers one request with this status and `body`, which it says has `length` bytes.
fn serve(status: &str, body: &str, length: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/app.yaml", listener.local_addr().unwrap());
    let reply = format!("HTTP/1.1 {status}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{body}");
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
        stream.write_all(reply.as_bytes()).unwrap();
    });
    url
}

#[test]
fn every_kind_of_source_adds_to_one_set() {
    let s = Sandbox::new("sources");
    s.file("file.txt", yaml("file"));
    s.file("folder/top.yml", yaml("top"));
    s.file("folder/README.md", "Not a manifest.");
    s.file("folder/sub/deep.json", configmap("deep").0.to_string());
    s.file("overlay/kustomization.yaml", "namePrefix: made-\nresources: [base.yaml]\n");
    s.file("overlay/base.yaml", yaml("up"));
    let url = serve("200 OK", &yaml("url"), yaml("url").len());
    s.plugin(&format!("apply set -R -f file.txt -f folder -f - -f {url} -k overlay")).stdin(yaml("stdin")).ok();
    assert_eq!(s.names("configmap"), ["deep", "file", "made-up", "stdin", "top", "url"]);

    s.plugin("apply set -f folder,file.txt --allow=input").ok().has("warning").has("-R");
    assert_eq!(s.names("configmap"), ["file", "top"]);
    s.plugin("apply set -f '*.t?t'").ok();
    assert_eq!(s.names("configmap"), ["file"]);
}

#[test]
fn files_as_people_save_them_mean_the_same_as_clean_ones() {
    let s = Sandbox::new("saved");
    let names = ["bom", "crlf", "empty", "upper", "utf16"];
    s.apply(names.map(yaml).join("---\n")).ok();
    let crlf = |name| yaml(name).replace('\n', "\r\n");
    s.file("bom.yaml", format!("\u{feff}{}", yaml("bom")));
    s.file("crlf.yaml", crlf("crlf"));
    s.file("empty.yaml", format!("---\n# Source: nothing\n---\n{}---\n---\n", yaml("empty")));
    s.file("nothing.yaml", "");
    s.file("UPPER.YAML", yaml("upper"));
    s.file(
        "utf16.yaml",
        Vec::from_iter(format!("\u{feff}{}", crlf("utf16")).encode_utf16().flat_map(u16::to_le_bytes)),
    );
    s.plugin("apply set -f .").ok().has("\n5 unchanged\n");
}

#[test]
fn streams_lists_and_yaml_1_1_store_what_kubectl_stores() {
    let (s, peer) = (Sandbox::new("formats"), Sandbox::new("formats"));
    let group = s.group();
    s.create(crd(&group, "Widget"), "owner");
    let spec = "{mode: 0644, on: yes, big: 1e3, half: 0.5, day: 2001-01-01, <<: {merged: [~], hex: 0x1F}}";
    s.file("a.yaml", format!("apiVersion: {group}/v1\nkind: Widget\nmetadata: {{name: w}}\nspec: {spec}\n"));
    s.file("b.json", format!("{}{}", configmap("one").0, configmap("two").0));
    s.file("c.json", json!({"apiVersion": "v1", "kind": "List", "items": [configmap("listed").0]}).to_string());
    s.file("d.yaml", "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: typed}\n");
    s.plugin("apply set -f .").ok().has("5 created");
    peer.kubectl("apply --server-side -f").arg(s.dir()).ok();

    assert_eq!(s.names("configmap"), peer.names("configmap"));
    let widget = format!("widget.{group}/w");
    assert_eq!(s.object(&widget)["spec"], peer.object(&widget)["spec"]);
    s.plugin("apply set -f .").ok().has("5 unchanged");
}

#[test]
fn all_errors_are_reported_together_and_nothing_is_written() {
    let s = Sandbox::new("errors");
    s.apply(configmap("old")).ok();
    s.file("good.yaml", yaml("good") + "---\n" + &yaml("good"));
    s.file("syntax.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: tab\n");
    s.file("nameless.yaml", yaml("named") + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: x-}\n");
    s.file("unknown.yaml", "apiVersion: v1\nkind: Deployment\nmetadata: {name: d}\n");
    s.file("twice.yaml", yaml("twice") + "---\n" + &yaml("twice").replace("two", "three"));
    s.file("joined.yaml", yaml("first") + &yaml("second"));
    s.file("secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {pin: 907856}\n");

    let proxy = Proxy::recording(&s);
    let output = s.plugin("apply set -f . -f missing.yaml").via(&proxy).fails(1).lacks("907856").lacks("good.yaml");
    for (place, says) in [
        ("syntax.yaml:4", "tabs"),
        ("nameless.yaml:10", "name"),
        ("unknown.yaml:1", "apps/v1"),
        ("twice.yaml:1", "twice.yaml:10"),
        ("joined.yaml:", "---"),
        ("secret.yaml:1", "quotes"),
        ("missing.yaml", "path"),
    ] {
        assert!(output.stderr.lines().any(|line| line.contains(place) && line.contains(says)), "{place}\n{output}");
    }
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

#[test]
fn a_source_that_is_empty_broken_or_cut_short_prunes_nothing() {
    let s = Sandbox::new("broken");
    s.apply(configmap("old")).ok();
    s.file("good.yaml", yaml("good"));
    s.file("hollow/notes.txt", "nothing");
    s.file("overlay/kustomization.yaml", "resources: [lost.yaml]\n");
    s.file("literals/kustomization.yaml", "secretGenerator: [{name: x, literals: [password=hunter2, user]}]\n");
    s.file("anchor/kustomization.yaml", "resources: [s.yaml]\n");
    s.file("anchor/s.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  p: *hunter2\n");
    let (refused, cut) = (serve("404 Not Found", "", 0), serve("200 OK", &yaml("half"), 9999));

    let proxy = Proxy::recording(&s);
    for (sources, says) in [
        ("-f -".to_owned(), "--allow-empty"),
        ("-f hollow".to_owned(), "--allow-empty"),
        ("-f overlay".to_owned(), "-k"),
        ("-f good.yaml -k overlay".to_owned(), "lost.yaml"),
        ("-k literals".to_owned(), "literal sources"),
        ("-k anchor".to_owned(), "unknown anchor"),
        ("-f good.yaml -f 'lost-*.yaml'".to_owned(), "lost-*.yaml"),
        (format!("-f good.yaml -f {refused}?token=hunter2"), "404"),
        (format!("-f good.yaml -f {cut}"), "app.yaml"),
    ] {
        s.plugin(&format!("apply set {sources}")).via(&proxy).fails(1).has(says).lacks("hunter2");
    }
    s.plugin("apply set").via(&proxy).fails(2).has("--filename");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

#[test]
fn a_huge_object_is_refused_under_a_memory_cap() {
    let s = Sandbox::new("huge");
    // Five megabytes of text, and over 600 as a tree.
    let nested = format!("{}1{},", r#"{"":"#.repeat(100), "}".repeat(100));
    let maps = format!("[{}1]", nested.repeat(10_000));
    s.file("maps.json", configmap("maps").set("/x", "MAPS").0.to_string().replace(r#""MAPS""#, &maps));
    // The cap is on data, not on addresses, of which the allocator reserves more the more cores there are.
    let capped = s.program("sh", "-c 'ulimit -d 262144 && exec kubectl-applyset apply set -f .'");
    capped.fails(1).has("maps.json:1: the object is larger than the 3 MiB");
    assert!(!s.exists("secret/set"));
}

#[test]
fn an_object_too_large_for_the_server_can_be_skipped_and_is_not_pruned() {
    let s = Sandbox::new("oversize");
    s.apply(configmap("large")).ok();
    let input = [configmap("large").set("/data/key", "x".repeat(4 << 20)), configmap("small")];
    s.apply(input).arg("--invalid=skip").ok().has("configmap/large skipped").has("larger than the 3 MiB");
    assert_eq!(s.names("configmap"), ["large", "small"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let s = Sandbox::new("limits");
    s.file("deep.yaml", format!("{}x: {}{}\n", yaml("deep"), "[".repeat(500), "]".repeat(500)));
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(", "));
    s.file("aliases.yaml", yaml("aliases") + "a0: &a0 x\n" + &String::from_iter((1..12).map(level)));
    s.file("large.json", configmap("large").set("/data/key", "x".repeat(4 << 20)).0.to_string());
    s.plugin("apply set -f .").fails(1).has("deep.yaml:").has("aliases.yaml:").has("large.json:").has("3 problems");
    assert!(!s.exists("secret/set"));
}
