//! No false alarm, on five seeds. `OPGEN_SEEDS` names others, as in `6,7`.

use crate::support::{
    operators::{DATABASE, MYAPP},
    platform,
    verifying::verify,
    *,
};

fn passes_on_each_seed(project: &Project, after_each: impl Fn()) {
    let seeds = std::env::var("OPGEN_SEEDS").unwrap_or("1,2,3,4,5".to_owned());
    for (index, seed) in seeds.split(',').enumerate() {
        // No seed changes the checks on the samples, and these two are slow.
        let skipped = if index == 0 {
            ""
        } else {
            "--skip repairs,recovers"
        };
        let run = verify(project, "", &format!("--explore --seed {seed} {skipped}")).passes();
        println!("{}: {}", project.name, run.report["exploration"]);
        print!("{}{}", run.evidence("unconfirmed"), run.evidence("untested"));
        assert!(run.report["exploration"]["fieldsCovered"].as_u64() > Some(3));
        assert_has(run.named("passed"), &["edits", "panics"]);
        after_each();
    }
}

#[test]
fn the_example() {
    passes_on_each_seed(&MYAPP.project, || {});
}

#[test]
fn the_database_fixture() {
    passes_on_each_seed(&DATABASE.project, || {});
}

#[test]
fn the_platform_operator() {
    let (project, postgres) = (platform::create(), postgres::Postgres::start());
    platform::point_samples_at(&project, &postgres);
    let values = "\n[verify.values]\n\"PostgresServer.spec.host\" = []\n";
    project.write("opgen.toml", &(project.read("opgen.toml") + values));
    passes_on_each_seed(&project, || assert_eq!(postgres.databases(), [""; 0]));
}
