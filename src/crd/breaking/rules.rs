//! New CEL rules.

use std::collections::HashSet;

use kube_cel::cel::{
    IdedExpr,
    common::ast::{Expr, LiteralValue, operators},
    parser::Parser,
};

use super::place::Place;
use crate::crd::schema::Schema;

pub(super) fn compare(place: &mut Place) {
    let old = place.old;
    let new = place.new;
    let kept = HashSet::<_>::from_iter(
        old.rules()
            .map(|other| (other.rule, other.optional_old_self)),
    );
    for rule in new
        .rules()
        .filter(|other| !kept.contains(&(other.rule, other.optional_old_self)))
    {
        // With optionalOldSelf it also runs where it did not.
        let earlier = old
            .rules()
            .filter(|other| other.optional_old_self || !rule.optional_old_self);
        let earlier = Vec::from_iter(earlier.filter_map(|other| other.rule));
        let rule = rule.rule.unwrap_or_default();
        let is_harmless = |rule: IdedExpr| {
            for_old_objects(&rule, old, new) == Some(true)
                || earlier
                    .iter()
                    .filter_map(|source| parse(source))
                    .any(|other| implies(&other, &rule))
        };
        if !earlier.contains(&rule)
            && !parse(&without_new_members(rule, old, new)).is_some_and(is_harmless)
        {
            let rule = Vec::from_iter(rule.split_whitespace()).join(" ");
            place.add("rule-added", format!("it must now satisfy `{rule}`"));
        }
    }
}

fn parse(rule: &str) -> Option<IdedExpr> {
    Parser::new().enable_optional_syntax(true).parse(rule).ok()
}

/// A union is written `[has(self.a), has(self.b)].exists_one(x, x)`. A new member counts for no old object.
fn without_new_members(rule: &str, old: Schema, new: Schema) -> String {
    let tight = String::from_iter(rule.split_whitespace());
    let counts_members = ["exists_one(", "filter("].iter().any(|call| {
        let arguments = tight
            .split_once(call)
            .and_then(|(_, rest)| rest.split_once(')')?.0.split_once(','));
        arguments.is_some_and(|(variable, test)| variable == test)
    });
    let added = new.properties().filter(|(name, property)| {
        counts_members
            && property.default().is_none()
            && old.field(name).is_none()
            && !old.allows_any_field()
    });
    added.fold(rule.to_owned(), |rule, (name, _)| {
        let member = format!("has(self.{name})");
        [
            format!(", {member}"),
            format!(",{member}"),
            format!("[{member},"),
        ]
        .iter()
        .zip(["", "", "["])
        .fold(rule, |rule, (from, to)| rule.replace(from, to))
    })
}

/// Whether that follows from their `&&` and `||` alone.
fn implies(old: &IdedExpr, new: &IdedExpr) -> bool {
    use operators::{LOGICAL_AND, LOGICAL_OR};
    let alternatives =
        HashSet::<String>::from_iter(operands(new, LOGICAL_OR).into_iter().map(shape));
    let granted = HashSet::<String>::from_iter(operands(old, LOGICAL_AND).into_iter().map(shape));
    let are_among = |parts: Vec<&IdedExpr>, all: &HashSet<String>| {
        parts.into_iter().all(|part| all.contains(&shape(part)))
    };
    are_among(operands(old, LOGICAL_OR), &alternatives)
        || are_among(operands(new, LOGICAL_AND), &granted)
}

fn operands<'a>(expression: &'a IdedExpr, operator: &str) -> Vec<&'a IdedExpr> {
    match &expression.expr {
        Expr::Call(call) if call.func_name == operator => call
            .args
            .iter()
            .flat_map(|argument| operands(argument, operator))
            .collect(),
        _ => vec![expression],
    }
}

/// The same however it is spelt. The parser numbers each node, and its trees are equal only with those numbers.
fn shape(expression: &IdedExpr) -> String {
    let tree = format!("{expression:?}");
    let parts = tree.split("{ id: ");
    parts
        .map(|part| part.trim_start_matches(|character: char| character.is_ascii_digit()))
        .collect()
}

/// The value that `expression` has for every object without the new fields, if that follows from their absence.
fn for_old_objects(expression: &IdedExpr, old: Schema, new: Schema) -> Option<bool> {
    let call = match &expression.expr {
        Expr::Literal(LiteralValue::Boolean(value)) => return Some(**value),
        Expr::Select(has) if has.test => {
            let (old, new) = field_of(&has.operand, old, new)?;
            let field = new.property(&has.field);
            let is_new = old.field(&has.field).is_none() && !old.allows_any_field();
            return (is_new && field.exists() && field.default().is_none()).then_some(false);
        }
        Expr::Call(call) => call,
        _ => return None,
    };
    let values = Vec::from_iter(
        call.args
            .iter()
            .map(|argument| for_old_objects(argument, old, new)),
    );
    match (call.func_name.as_str(), &values[..]) {
        (operators::LOGICAL_NOT, [value]) => value.map(|holds| !holds),
        (operators::LOGICAL_OR, _) if values.contains(&Some(true)) => Some(true),
        (operators::LOGICAL_AND, _) if values.contains(&Some(false)) => Some(false),
        (operators::LOGICAL_OR | operators::LOGICAL_AND, [left, right]) => left.and(*right),
        (operators::CONDITIONAL, [test, then, otherwise]) => {
            *if (*test)? { then } else { otherwise }
        }
        (operators::EQUALS, [left, right]) => Some((*left)? == (*right)?),
        (operators::NOT_EQUALS, [left, right]) => Some((*left)? != (*right)?),
        _ => None,
    }
}

/// The old and the new schema of `self`, `oldSelf` or a field of one.
fn field_of<'a>(
    expression: &IdedExpr,
    old: Schema<'a>,
    new: Schema<'a>,
) -> Option<(Schema<'a>, Schema<'a>)> {
    match &expression.expr {
        Expr::Ident(name) if name == "self" || name == "oldSelf" => Some((old, new)),
        Expr::Select(select) if !select.test => {
            let (old, new) = field_of(&select.operand, old, new)?;
            Some((old.property(&select.field), new.property(&select.field)))
        }
        _ => None,
    }
}
