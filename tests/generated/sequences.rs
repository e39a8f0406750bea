use crate::support::author::Author;

#[test]
fn whatever_a_sequence_leaves_builds_and_gen_changes_nothing() {
    for seed in 100..102 {
        let mut author = Author::new("built-sequence", seed);
        for _ in 0..2 {
            (0..20).for_each(|_| author.step());
            author.project.backdate_runtime();
            author.generate_twice();
        }
    }
}
