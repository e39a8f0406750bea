//! Text that a cache keeps as its difference from a like text.
//!
//! The objects of one kind are mostly alike, so each takes a fraction of its length. Unpacking one takes
//! far less time than parsing it.

use std::{borrow::Cow, sync::Arc};

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};

/// A longer text is kept as it is, which also bounds what a packed one can keep alive.
const LONGEST_PACKED: usize = 32 << 10;

#[derive(Clone)]
pub(crate) struct Text {
    /// The text itself, unless there is a difference.
    base: Arc<str>,
    difference: Option<Box<[u8]>>,
}

impl Text {
    pub fn get(&self) -> Cow<'_, str> {
        let Some(difference) = &self.difference else {
            return Cow::Borrowed(&self.base);
        };
        let bytes = decompress_size_prepended_with_dict(difference, self.base.as_bytes());
        Cow::Owned(String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self {
            base: text.into(),
            difference: None,
        }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// Packs texts against the last one that was unlike those before it.
#[derive(Default)]
pub(crate) struct Packer {
    base: Arc<str>,
}

impl Packer {
    pub fn pack(&mut self, text: &mut Text) {
        let length = text.base.len();
        if text.difference.is_some() || length > LONGEST_PACKED {
            return;
        }
        let difference =
            compress_prepend_size_with_dict(text.base.as_bytes(), self.base.as_bytes());
        if difference.len() * 5 > length * 2 || self.base.is_empty() {
            self.base = text.base.clone();
        } else {
            // A copy of the exact size, as it may be kept for months.
            text.base = self.base.clone();
            text.difference = Some(difference.as_slice().into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::names::hex_digest;

    /// What does not compress by itself, with a part of its own in the middle.
    fn of_shape(shape: usize, own: usize) -> String {
        let digest = |seed: usize| hex_digest(&seed.to_le_bytes(), 16);
        let common = |from: usize| String::from_iter((from..from + 10).map(digest));
        format!("{}é{own}{}", common(shape * 20), common(shape * 20 + 10))
    }

    #[test]
    fn like_texts_shrink_and_every_text_comes_back() {
        let like = |shape| (0..50).map(move |own| of_shape(shape, own));
        let odd = [String::new(), "a".to_owned(), "é".repeat(LONGEST_PACKED)];
        let originals = Vec::from_iter(like(0).chain(odd).chain(like(1)));
        let mut texts = Vec::from_iter(
            originals
                .iter()
                .map(|original| Text::from(original.as_str())),
        );
        let mut packer = Packer::default();
        for _ in 0..2 {
            texts.iter_mut().for_each(|text| packer.pack(text));
            assert_eq!(Vec::from_iter(texts.iter().map(Text::get)), originals);
        }
        let is_small = |text: &&Text| {
            text.difference
                .as_ref()
                .is_some_and(|difference| difference.len() < 64)
        };
        assert!(texts.iter().filter(is_small).count() >= 98);
    }
}
