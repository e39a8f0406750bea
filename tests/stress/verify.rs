use crate::support::*;

#[test]
fn verify_passes_sound_operators_and_catches_each_fault_with_the_right_check() {
    let project = Project::init("faults", "--kind Thing --template blank");
    project.overlay("faulty");
    project.opgen("gen").ok();
    let cases = [
        ("none", "", "configmaps: delete"),
        (
            "timestamp",
            "settles recovers",
            "differs at /status/conditions/0/message",
        ),
        ("random-name", "settles recovers", "is new"),
        (
            "endless-cleanup",
            "deletes",
            "is held by [\"things.apps.example.com/cleanup\"]",
        ),
        ("undeclared-call", "permitted", "get secrets login"),
        ("never-ready", "converges", "nothing that will come"),
        ("create-once", "repairs", "an edit of /data/key stayed"),
        ("sloppy-reason", "status", "CamelCase"),
        (
            "two-steps",
            "repairs recovers",
            "after being killed at write 2 (patch configmaps first)",
        ),
    ];
    let check = |(fault, failing, evidence): (&str, &str, &str)| {
        let mut verify = project.command(env!("CARGO_BIN_EXE_opgen"));
        let outcome = Outcome::of(verify.args(["verify", "--timeout=8"]).env("FAULT", fault));
        let failed = outcome
            .stdout
            .lines()
            .filter_map(|it| it.strip_prefix("FAILED")?.split_whitespace().next());
        assert_eq!(
            Vec::from_iter(failed).join(" "),
            failing,
            "{fault}: {outcome:#?}"
        );
        assert_eq!(
            outcome.code,
            Some(i32::from(!failing.is_empty())),
            "{fault}: {outcome:#?}"
        );
        assert_has(&outcome.stdout, &[evidence]);
    };
    std::thread::scope(|scope| {
        for share in cases.chunks(3) {
            scope.spawn(move || share.iter().copied().for_each(check));
        }
    });
}
