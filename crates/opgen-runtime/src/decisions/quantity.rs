//! Kubernetes quantities, such as `500m` and `1Gi`, as numbers.

use serde_json::Value;

/// In thousandths, which is as fine as a CPU is divided. The result is small enough to add up.
pub(super) fn parse(quantity: &str) -> Option<i128> {
    let number = quantity.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    let power = |prefixes: [&str; 6], unit: &str| prefixes.iter().position(|known| *known == unit);
    let factor = match &quantity[number.len()..] {
        "" => 1.0,
        "m" => 1e-3,
        unit => match unit.strip_suffix('i') {
            Some(unit) => 1024_f64.powi(power(["K", "M", "G", "T", "P", "E"], unit)? as i32 + 1),
            None => 1000_f64.powi(power(["k", "M", "G", "T", "P", "E"], unit)? as i32 + 1),
        },
    };
    let thousandths = (number.parse::<f64>().ok()? * factor * 1000.0).round();
    (thousandths.abs() < 1e30).then_some(thousandths as i128)
}

pub(super) fn amount(quantity: &Value) -> Option<i128> {
    parse(quantity.as_str()?)
}

/// False if either is no quantity. Parts of a byte do not count.
pub(crate) fn is_larger(size: &Value, other: &Value) -> bool {
    let bytes = |size| amount(size).map(|thousandths| (thousandths + 500) / 1000);
    let sizes = bytes(size).zip(bytes(other));
    sizes.is_some_and(|(size, other)| size > other)
}
