//! What an author waits for in a project that imports large CRDs.

use std::path::PathBuf;

use crate::{
    authoring::add_a_field,
    go_types::GoTypes,
    sides::{Sides, Tool, go_project, kept, run as run_in},
    support::{Project, items, yaml_documents},
    table::{column, in_turn, row, seconds},
};

const CRDS: [&str; 2] = [
    "prometheus-operator_prometheuses.yaml",
    "kubeblocks_clusters.yaml",
];

pub fn run(sides: &Sides) {
    let folder = std::env::var_os("OPGEN_CRD_CORPUS").expect("set OPGEN_CRD_CORPUS");
    let files = CRDS.map(|it| PathBuf::from(&folder).join(it));
    // That installs kubebuilder.
    sides.both();
    let (ours, peer) = (ours(&files), peer(&files));
    let projects = [(Tool::Opgen, &ours), (Tool::Kubebuilder, &peer)];
    for (_, project) in projects {
        run_in(project, "make", "manifests generate build");
    }
    let times = in_turn(projects, |(tool, project)| {
        edit_the_reconciler(*tool, project)
    });
    let measure = "Beside large imported kinds: edit the reconciler, then a binary";
    row(measure, "s", &column(&times, |it| *it), Some(0.5));
    let times = in_turn(projects, |(tool, project)| add_a_field(*tool, project));
    let measure = "Beside large imported kinds: add a field, then manifests and a binary";
    row(measure, "s", &column(&times, |it| *it), Some(0.5));
}

fn ours(files: &[PathBuf]) -> Project {
    let project = kept("bench-importer", Tool::Opgen);
    project.opgen("upgrade --allow-dirty").ok();
    for file in files {
        let import = format!(
            "create api --from-crd {} --external --separate-crate --force",
            file.display()
        );
        project.opgen(&import).ok();
    }
    project
}

/// Each kind is a package of its own, as that of another operator would be.
fn peer(files: &[PathBuf]) -> Project {
    let project = go_project("importer");
    let mut imports = "package controller\n\n".to_owned();
    for (index, file) in files.iter().enumerate() {
        let text = std::fs::read_to_string(file).expect("cannot read the CRD");
        let mut types = GoTypes::default();
        for version in items(&yaml_documents(&text)[0]["spec"]["versions"]) {
            types.type_of(&version["schema"]["openAPIV3Schema"]);
        }
        let package = format!("imported{index}");
        let code = format!(
            "// +kubebuilder:object:generate=true\npackage {package}\n\n{}",
            types.definitions()
        );
        project.write(&format!("api/{package}/types.go"), &code);
        imports += &format!("import _ \"example.com/myapp/api/{package}\"\n");
    }
    project.write("internal/controller/imports.go", &imports);
    project
}

/// With the compiler alone, as kubebuilder's `make build` would also run its generators and `go vet`.
fn edit_the_reconciler(tool: Tool, project: &Project) -> f64 {
    let (path, compiler, arguments) = match tool {
        Tool::Opgen => ("src/controllers/my_app.rs", "cargo", "build"),
        Tool::Kubebuilder => (
            "internal/controller/myapp_controller.go",
            "go",
            "build -o bin/manager cmd/main.go",
        ),
    };
    let original = project.read(path);
    // A text that no build cache has seen.
    let edited = format!("svc{}.cluster", fastrand::u32(..));
    project.replace(path, "svc.cluster", &edited);
    let time = seconds(|| run_in(project, compiler, arguments));
    project.write(path, &original);
    time
}
