use std::collections::BTreeSet;

use crate::support::author::Author;

#[test]
fn no_sequence_loses_a_byte_of_the_authors() {
    let play = |seed| {
        let mut author = Author::new("sequence", seed);
        (0..40).for_each(|_| author.step());
        author.succeeded
    };
    let authors = Vec::from_iter((0..8).map(|seed| std::thread::spawn(move || play(seed))));
    let succeeded = BTreeSet::from_iter(authors.into_iter().flat_map(|it| it.join().unwrap()));
    assert_eq!(succeeded.len(), 5, "{succeeded:?}");
}
