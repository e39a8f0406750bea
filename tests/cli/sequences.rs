use std::collections::BTreeSet;

use crate::support::author::Author;

#[test]
fn no_sequence_loses_a_byte_of_the_authors() {
    let mut succeeded = BTreeSet::new();
    for seed in 0..8 {
        let mut author = Author::new("sequence", seed);
        (0..40).for_each(|_| author.step());
        succeeded.extend(author.succeeded);
    }
    assert_eq!(succeeded.len(), 5, "{succeeded:?}");
}
