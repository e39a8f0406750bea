use std::fs;

use crate::support::*;

#[test]
fn create_finds_its_place_in_rearranged_code() {
    let project = Project::init("rearranged", "--kind MyApp");
    let rename = |from, to| fs::rename(project.root.join(from), project.root.join(to)).unwrap();
    rename("src/controllers/mod.rs", "src/controllers.rs");
    fs::remove_file(project.root.join("src/api/mod.rs")).unwrap();
    project.write(
        "src/lib.rs",
        "pub mod api { pub mod apps; }\npub mod controllers; // ours\nmod setup;\npub use setup::build as operator;\n",
    );
    let setup = "pub fn build() -> opgen_runtime::Operator {\n\
        \tlet operator = opgen_runtime::Operator::new(\"rearranged\").crd::<crate::api::apps::v1::my_app::MyApp>()\n\
        \t\t.controller(crate::controllers::my_app::controller()); // é\n\toperator\n}\n\
        #[cfg(test)]\nmod tests { fn other() { let _ = opgen_runtime::Operator::new(\"x\"); } }\n";
    project.write("src/setup.rs", setup);

    project.opgen("create api --group zoo --kind Other").ok();
    let added = "\n\t\t.crd::<crate::api::zoo::v1::other::Other>()\
                 \n\t\t.controller(crate::controllers::other::controller())";
    assert_eq!(
        project.read("src/setup.rs"),
        setup.replace("; // é", &format!("{added}; // é"))
    );
    assert_eq!(
        project.read("src/controllers.rs"),
        "pub mod my_app;\npub mod other;\n"
    );
    project.opgen("gen --check").ok();
}
