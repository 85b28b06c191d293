//! `owner`: which set holds an object, and why.

use crate::{
    invariants::{PART_OF, owner_references, set_id},
    rig::*,
};

#[test]
fn owner_follows_references_to_the_member_and_says_why() {
    let s = Sandbox::new("owner");
    s.apply([configmap("top"), service("web")]).ok();
    let child = |name, owner: &str| {
        configmap(name).label(PART_OF, &set_id(&s)).set("/metadata/ownerReferences", owner_references(&s.object(owner)))
    };
    s.create(child("middle", "configmap/top"), "operator");
    s.create(child("leaf", "configmap/middle"), "operator");
    s.create([configmap("stranger"), configmap("backup").label(PART_OF, &set_id(&s))], "velero");
    eventually("the Service has Endpoints", || s.exists("endpoints/web"));

    let owner = |object: &str| s.plugin("owner").arg(object);
    owner("cm/top").ok().has("belongs to the set secret/set").has("label from applyset, which makes it a member");
    owner("cm/leaf").ok().has("  through configmap/middle\n  through configmap/top\n");
    owner("endpoints/web").ok().has("through service/web");
    owner("secret/set").ok().has("is the set's parent");
    owner("cm/stranger").fails(1).has("belongs to no set");
    owner("cm/backup").fails(1).has("unproven");
    owner("cm/absent").fails(1).has("there is no configmap/absent");
    owner("cm/leaf")
        .via(&Proxy::failing(&s, 403, |seen| seen.is("GET", "/middle")))
        .fails(1)
        .has("cannot read its owner");
    let document: Value = serde_json::from_str(&owner("cm/leaf").arg("-ojson").ok().stdout).unwrap();
    assert_eq!((&document["id"], &document["through"][1]["name"]), (&json!(set_id(&s)), &json!("top")));
    s.delete("secret/set");
    owner("cm/top").ok().has("whose parent is lost");
}
