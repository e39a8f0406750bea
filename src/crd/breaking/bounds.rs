//! The bounds of numbers and sizes.

use super::place::Place;
use crate::crd::schema::{Keyword, Schema};

const SIZES: [(Keyword, Keyword); 3] = [
    (Keyword::MinLength, Keyword::MaxLength),
    (Keyword::MinItems, Keyword::MaxItems),
    (Keyword::MinProperties, Keyword::MaxProperties),
];

pub(super) fn compare(place: &mut Place) {
    let old = place.old;
    let new = place.new;
    for (least, most) in SIZES {
        let size = |node: Schema, keyword, none| node.get(keyword).as_f64().unwrap_or(none);
        if size(new, least, 0.0) > size(old, least, 0.0) {
            place.changed("bound-tightened", least);
        }
        if size(new, most, f64::MAX) < size(old, most, f64::MAX) {
            place.changed("bound-tightened", most);
        }
    }
    let mut is_narrowed_by_format = false;
    for (keyword, exclusive, inwards) in [
        (Keyword::Minimum, Keyword::ExclusiveMinimum, 1.0),
        (Keyword::Maximum, Keyword::ExclusiveMaximum, -1.0),
    ] {
        let stated = |node: Schema| {
            let bound = node.get(keyword).as_f64()? * inwards;
            let is_exclusive = node.get(exclusive) == true;
            Some(match (node.type_(), is_exclusive) {
                ("integer", true) => (bound.floor() + 1.0, false),
                ("integer", false) => (bound.ceil(), false),
                _ => (bound, is_exclusive),
            })
        };
        let implied = |node: Schema| {
            let range = (node.type_() == "integer").then(|| range_of(node.format()))?;
            Some((range[usize::from(inwards < 0.0)] * inwards, false))
        };
        let is_tighter = |bound| bound > stated(old) && bound > implied(old);
        if is_tighter(stated(new)) {
            let has_moved = place.is_set_anew(keyword);
            place.changed(
                "bound-tightened",
                if has_moved { keyword } else { exclusive },
            );
        }
        is_narrowed_by_format |= is_tighter(implied(new));
    }
    if is_narrowed_by_format {
        place.changed("format-changed", Keyword::Format);
    }
    let [had, has] = [old, new].map(|schema| schema.get(Keyword::MultipleOf).as_f64());
    let is_whole = |number: f64| (number - number.round()).abs() < 1e-9 * number;
    if has.is_some_and(|has| had.is_none_or(|had| !is_whole(had / has))) {
        place.changed("bound-tightened", Keyword::MultipleOf);
    }
}

/// What a client can decode. The server stores nothing past 64 bits with a sign.
fn range_of(format: &str) -> [f64; 2] {
    let signed = |bits| [-(2f64.powi(bits)), 2f64.powi(bits) - 1.0];
    let unsigned = |bits| [0.0, 2f64.powi(bits) - 1.0];
    match format {
        "int8" => signed(7),
        "int16" => signed(15),
        "int32" => signed(31),
        "uint8" => unsigned(8),
        "uint16" => unsigned(16),
        "uint32" => unsigned(32),
        "uint" | "uint64" | "uint128" => unsigned(63),
        _ => signed(63),
    }
}
