//! Imported types must give their CRD back.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Cluster, Project, items, local, repository, snapshot, yaml_documents};

/// Their samples cannot be stored without a conversion webhook that is not ours.
const UNCONVERTIBLE: [&str; 2] = ["Pipeline", "Voyage"];

pub fn round_trips(name: &str, files: Vec<PathBuf>) -> Project {
    let project = Project::init(name, "");
    for file in &files {
        project
            .opgen(&format!("create api --from-crd {}", file.display()))
            .ok();
    }
    project.opgen("gen").ok();

    // A program that passes an object through the type of its kind.
    let description: Value = project.read(".opgen/description.json").parse().unwrap();
    let arms = items(&description["crds"]).iter().map(|crd| {
        let spec = &crd["definition"]["spec"];
        let [group, version, kind, type_] = [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["kind"], &crd["type"]].map(|it| it.as_str().unwrap());
        format!("\"{group}/{version} {kind}\" => json!(serde_json::from_value::<{type_}>(it).unwrap()),\n")
    });
    let main = project.read("src/main.rs");
    project.write("src/main.rs", &format!(
        "use serde_json::json; fn main() {{ let it: serde_json::Value = serde_json::from_reader(std::io::stdin()).unwrap();\n\
         let kind = format!(\"{{}} {{}}\", it[\"apiVersion\"].as_str().unwrap(), it[\"kind\"].as_str().unwrap());\n\
         println!(\"{{}}\", match &*kind {{ {} _ => json!(null) }}); }}", String::from_iter(arms)
    ));
    project.run("cargo", "build").ok();
    let through_types = |object: &Value| -> Value {
        let mut program = project.command(repository().join("target/projects/debug").join(name));
        local::output_of(&mut program, &object.to_string())
            .unwrap()
            .parse()
            .unwrap()
    };

    let mut faults = Vec::new();
    let cluster = Cluster::start(&[&project]);
    for file in &files {
        let mut documents = read(file);
        let original = documents.remove(0);
        let names = [
            &original["spec"]["group"],
            &original["spec"]["names"]["plural"],
        ]
        .map(|it| it.as_str().unwrap());
        let path = project
            .root
            .join(format!("config/crd/bases/{}.yaml", names.join("_")));
        for (old, new) in [(file, &path), (&path, file)] {
            faults.extend(
                project
                    .opgen(&format!("diff-crd {} {}", old.display(), new.display()))
                    .stdout
                    .lines()
                    .map(str::to_owned),
            );
        }
        if original["apiVersion"] == "apiextensions.k8s.io/v1" {
            faults.extend(
                differences(&meaning(&original), &meaning(&read(&path)[0]))
                    .iter()
                    .map(|it| format!("{} {it}", names[1])),
            );
        }
        let sample = file
            .with_file_name("samples")
            .join(file.file_name().unwrap());
        documents.extend(sample.exists().then(|| read(&sample)).into_iter().flatten());
        for object in documents
            .iter()
            .filter(|it| it["kind"] == original["spec"]["names"]["kind"])
        {
            // A quantity is kept as text, and that it was written as a number is no loss.
            faults.extend(
                differences(&spelled(object), &spelled(&through_types(object)))
                    .iter()
                    .map(|it| format!("sample of {} {it}", names[1])),
            );
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    let samples = project.root.join("config/samples");
    let stored = snapshot(&samples)
        .into_values()
        .flat_map(|it| yaml_documents(&it))
        .filter(|it| !UNCONVERTIBLE.iter().any(|kind| it["kind"] == *kind));
    for sample in stored {
        cluster
            .space("default")
            .pipe("create --dry-run=server -f -", &sample.to_string());
    }

    project.write("src/main.rs", &main);
    project.lint();
    project.run("cargo", "test --doc").ok();
    project
}

/// Removes what has no bearing on meaning.
fn plain(value: &Value, is_name_map: bool) -> Value {
    let fields = match value {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.iter().map(|it| plain(it, false)).collect(),
        Value::Number(number) => return json!(number.as_f64()),
        _ => return value.clone(),
    };
    let is_int_or_string = value["x-kubernetes-int-or-string"] == true;
    let kept = fields.iter().filter_map(|(name, field)| {
        let field = match name.as_str() {
            _ if is_name_map => plain(field, false),
            "description" => return None,
            "properties" if *field == json!({}) => return None,
            "anyOf" if is_int_or_string => return None,
            "default" | "enum" => field.clone(),
            "required" => {
                let mut names = items(field).to_vec();
                names.sort_by_key(Value::to_string);
                Some(names).filter(|it| !it.is_empty())?.into()
            }
            _ if *field == false || field.is_null() => return None,
            _ => plain(field, name == "properties"),
        };
        Some((name.clone(), field))
    });
    Value::Object(kept.collect())
}

fn meaning(crd: &Value) -> Value {
    let mut spec = crd["spec"].clone();
    spec.as_object_mut()
        .unwrap()
        .retain(|name, it| name != "conversion" || it["strategy"] != "None");
    let kind = spec["names"]["kind"].as_str().unwrap().to_owned();
    spec["names"]
        .as_object_mut()
        .unwrap()
        .entry("listKind")
        .or_insert(format!("{kind}List").into());
    let versions = spec["versions"].as_array_mut().unwrap();
    versions.sort_by_key(|it| it["name"].to_string());
    for version in versions {
        version
            .as_object_mut()
            .unwrap()
            .retain(|_, it| *it != json!({}) && *it != json!([]));
        let Some(fields) = version.pointer_mut("/schema/openAPIV3Schema/properties") else {
            continue;
        };
        let is_implied = |name: &str, it: &Value| {
            ["apiVersion", "kind", "metadata"].contains(&name) && it["properties"].is_null()
        };
        fields
            .as_object_mut()
            .unwrap()
            .retain(|name, it| !is_implied(name, it));
    }
    plain(&spec, false)
}

fn differences(old: &Value, new: &Value) -> Vec<String> {
    let patch = json_patch::diff(old, new).0.into_iter().take(5);
    patch.map(|it| format!("{:.300}", it.to_string())).collect()
}

fn read(file: &Path) -> Vec<Value> {
    let options = serde_saphyr::options! { budget: None };
    let text = std::fs::read_to_string(file).unwrap();
    serde_saphyr::from_str_multiple_with_options(&text, options).unwrap()
}

/// With every number as text, and without the nulls of fields, which the server drops.
fn spelled(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().unwrap().to_string().into(),
        Value::Array(items) => items.iter().map(spelled).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, it)| !it.is_null());
            Value::Object(
                fields
                    .map(|(name, it)| (name.clone(), spelled(it)))
                    .collect(),
            )
        }
        _ => value.clone(),
    }
}
