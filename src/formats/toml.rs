//! Keeps the author's comments through an edit of a TOML file.

/// Puts the comments of what was removed at the end.
pub fn with_comments_of(before: &str, mut after: String) -> String {
    fn comments(text: &str) -> impl Iterator<Item = &str> {
        text.lines().filter_map(|line| {
            let mut marks = line.match_indices('#').map(|(at, _)| line.split_at(at));
            let is_outside = |code: &str| code.matches('"').count().is_multiple_of(2);
            marks
                .find(|(code, _)| is_outside(code))
                .map(|(_, comment)| comment)
        })
    }
    let mut kept = std::collections::BTreeMap::new();
    for comment in comments(&after) {
        *kept.entry(comment.to_owned()).or_insert(0) += 1;
    }
    for comment in comments(before) {
        match kept.get_mut(comment) {
            Some(count @ 1..) => *count -= 1,
            _ => after += &format!("{comment}\n"),
        }
    }
    after
}
