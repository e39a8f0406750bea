use crate::support::*;

#[test]
fn verify_passes_sound_operators_and_catches_each_fault_with_the_right_check() {
    // Things are outside the group's preferred version, and samples that need a webhook follow them.
    let project = Project::init(
        "faults",
        "--kind Other --version v2 --template blank --controller=false",
    );
    for command in [
        "webhook --kind Other --defaulting",
        "api --kind Thing --version v1 --template blank",
        "api --group core --kind ServiceAccount --resource=false",
    ] {
        project.opgen(&format!("create {command}")).ok();
    }
    let other = |index| {
        format!(
            "---\n{{apiVersion: apps.example.com/v2, kind: Other, metadata: {{name: other-{index}}}}}\n"
        )
    };
    project.write(
        "config/samples/others.yaml",
        &String::from_iter((0..20).map(other)),
    );
    project.overlay("faulty");
    project.opgen("gen").ok();
    let cases = [
        ("none", "", "configmaps: delete"),
        ("own-uid", "", "ServiceAccount: no sample leads to one"),
        (
            "no-conditions",
            "converges",
            "this kind has nowhere to say so",
        ),
        (
            "no-conditions --log-format=json",
            "converges",
            "this kind has nowhere to say so",
        ),
        (
            "lax-service",
            "repairs",
            "an edit of /spec/selector/app stayed",
        ),
        (
            "timestamp",
            "settles",
            "differs at /status/conditions/0/message",
        ),
        // The name differs without a crash too, so `recovers` is not to blame.
        ("random-name", "settles", "is new"),
        (
            "endless-cleanup",
            "deletes",
            "is held by [\"things.apps.example.com/cleanup\"]",
        ),
        ("undeclared-call", "permitted", "get secrets login"),
        ("never-ready", "converges", "nothing that will come"),
        ("never-updates", "repairs", "an edit of /data/key stayed"),
        ("sloppy-reason", "status", "CamelCase"),
        (
            "two-steps",
            "repairs recovers",
            "after being killed at write 2 (patch configmaps first)",
        ),
    ];
    let check = |(fault, failing, evidence): (&str, &str, &str)| {
        let mut verify = project.command(env!("CARGO_BIN_EXE_opgen"));
        let mut words = fault.split(' ');
        verify.env("FAULT", words.next().unwrap());
        let outcome = Outcome::of(verify.args(["verify", "--timeout=8", "--"]).args(words));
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
        for share in cases.chunks(5) {
            scope.spawn(move || share.iter().copied().for_each(check));
        }
    });
}
