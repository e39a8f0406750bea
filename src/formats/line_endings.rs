//! Carriage returns and byte order marks.

pub const BYTE_ORDER_MARK: char = '\u{feff}';

pub fn plain(text: &str) -> String {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    if text.contains('\r') {
        text.replace("\r\n", "\n")
    } else {
        text.to_owned()
    }
}

pub fn line_ending(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
