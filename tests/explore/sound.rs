//! No false alarm, on five seeds. `OPGEN_SEEDS` names others, as in `6,7`.

use crate::support::{
    operators::{DATABASE, MYAPP},
    platform,
    verifying::verify,
    *,
};

fn passes_on_each_seed(
    project: &Project,
    fields: usize,
    also_passed: &[&str],
    after_each: impl Fn(),
) {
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
        print!(
            "{}{}",
            run.evidence("unconfirmed"),
            run.evidence("untested")
        );
        let coverage = &run.report["exploration"];
        assert_eq!(
            [&coverage["fields"], &coverage["fieldsCovered"]],
            [fields; 2]
        );
        assert_has(run.named("passed"), &["edits", "panics"]);
        assert_has(run.named("passed"), also_passed);
        after_each();
    }
}

#[test]
fn the_example() {
    passes_on_each_seed(&MYAPP.project, 4, &[], || {});
}

#[test]
fn the_database_fixture() {
    passes_on_each_seed(&DATABASE.project, 17, &["keeps-data"], || {});
}

#[test]
fn the_platform_operator() {
    let (project, postgres) = (platform::create(), postgres::Postgres::start());
    platform::point_samples_at(&project, &postgres);
    // No value can be drawn for an address, or for the name of a server that exists, so a second one is given.
    let standby = postgres::Postgres::start();
    platform::add_sample_login(&standby);
    let server = project
        .read("config/samples/platform_v1_postgresserver.yaml")
        .replace("name: main", "name: standby")
        .replace(&postgres.port.to_string(), &standby.port.to_string());
    project.write("config/fixtures/standby.yaml", &server);
    let values = format!(
        r#"
[verify.values]
"PostgresServer.spec.host" = ["localhost"]
"PostgresServer.spec.port" = [{}]
"Database.spec.serverRef" = ["standby"]
"#,
        standby.port
    );
    project.write("opgen.toml", &(project.read("opgen.toml") + &values));
    passes_on_each_seed(&project, 15, &["keeps-data"], || {
        assert_eq!(postgres.databases(), [""; 0]);
        assert_eq!(standby.databases(), [""; 0]);
    });
}
