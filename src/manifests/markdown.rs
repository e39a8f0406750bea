/// Plain text on one line of a Markdown table.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
    {
        if r"\`*_[]<>|#&~${}".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
