//! Patterns that the server cannot compile. Go accepts some spellings that Rust does not, so a
//! parse error counts only if both give it.

use regex_syntax::ast::{
    self, Ast, ErrorKind::*, RepetitionKind::Range, RepetitionRange::*, parse::Parser,
};

const MOST_REPEATS: u32 = 1000;

pub(super) fn compile_error(pattern: &str) -> Option<String> {
    let why = match Parser::new().parse(pattern) {
        Ok(tree) => ast::visit(&tree, Repeats).err()?,
        Err(error) => {
            let rest = pattern.get(error.span().start.offset..)?;
            let both_refuse = match error.kind() {
                // To Go, a `[` inside a class and a leading `{` are plain characters.
                ClassUnclosed => !rest.contains(']'),
                RepetitionMissing => !rest.starts_with('{'),
                UnsupportedLookAround | UnsupportedBackreference => true,
                GroupUnclosed | GroupUnopened => true,
                _ => false,
            };
            both_refuse.then(|| error.kind().to_string())?
        }
    };
    Some(format!("the server cannot compile its pattern: {why}"))
}

struct Repeats;

impl ast::Visitor for Repeats {
    type Output = ();
    type Err = String;

    fn finish(self) -> Result<(), String> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), String> {
        if let Ast::Repetition(repetition) = node
            && let Range(Exactly(count) | AtLeast(count) | Bounded(_, count)) = repetition.op.kind
            && count > MOST_REPEATS
        {
            return Err(format!("a count may be at most {MOST_REPEATS}"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_go_refuses_too_is_an_error() {
        for (pattern, expected) in [
            ("^[a-z]{1,1000}$", None),
            ("[[a]", None),
            ("{1}", None),
            (r"\Qa.b\E", None),
            ("a{1001}", Some("a count may be at most 1000")),
            ("(a{2,1001})", Some("a count may be at most 1000")),
            ("[a", Some("unclosed character class")),
            ("(a", Some("unclosed group")),
            ("a)", Some("unopened group")),
            ("*a", Some("repetition operator missing expression")),
            (r"(a)\1", Some("backreferences are not supported")),
            (
                "(?!a)",
                Some("look-around, including look-ahead and look-behind, is not supported"),
            ),
        ] {
            let expected =
                expected.map(|why| format!("the server cannot compile its pattern: {why}"));
            assert_eq!(compile_error(pattern), expected, "{pattern}");
        }
    }
}
