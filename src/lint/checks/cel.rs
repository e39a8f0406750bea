//! CEL rules: that they parse and name fields that exist. Types and cost are checked only roughly.

use std::sync::LazyLock;

use kube_cel::cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
    parser::Parser,
};
use serde_json::{Value, json};

use crate::{
    crd::schema::{self, Keyword, Schema},
    lint::{
        check::{Check, Run},
        finding::{Flaw, Lint},
    },
};

pub const CHECK: Check = Check {
    lints: &[CEL, CEL_COST],
    run: Run::EachVersion(|version| flaws(version.schema())),
};

const CEL: Lint = Lint::error("cel");
const CEL_COST: Lint = Lint::warning("cel-cost");

const COMPARISONS: [&str; 6] = [
    operators::EQUALS,
    operators::NOT_EQUALS,
    operators::LESS,
    operators::LESS_EQUALS,
    operators::GREATER,
    operators::GREATER_EQUALS,
];

/// Types and libraries, which a field may share its name with.
const GLOBALS: &str = "base64 bool bytes cel cidr double format int ip list lists map math optional \
    sets string strings type uint";
/// Macros whose leading arguments name variables, and which the parser may leave as calls.
const BINDERS: &str = "all bind exists existsOne exists_one optFlatMap optMap sortBy transformList \
    transformMap transformMapEntry";

/// Functions whose cost the server takes to grow with the length of their string.
const SCANS: [&str; 6] = ["contains", "find", "findAll", "matches", "replace", "split"];

/// All of an object's own metadata that a rule can see.
static METADATA: LazyLock<Value> = LazyLock::new(|| {
    let string = json!({"type": "string"});
    json!({"type": "object", "properties": {"name": string, "generateName": string}})
});

fn flaws(root: Schema) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut unkeyed_lists = Vec::new();
    let mut unbounded = Vec::new();
    root.walk(|path, node| {
        if node.type_() == "array" && node.list_type() != "map" {
            unkeyed_lists.push(format!("{path}[*]"));
        }
        if is_unbounded(node) {
            let items = if node.type_() == "array" { "[*]" } else { ".*" };
            unbounded.push(format!("{path}{items}"));
        }
        let sources = node
            .rules()
            .flat_map(|rule| [rule.rule, rule.message_expression]);
        for source in sources.flatten() {
            let mut reader = Reader {
                root,
                variables: vec![
                    ("self".to_owned(), Some(node)),
                    ("oldSelf".to_owned(), Some(node)),
                ],
                has_old_self: !unkeyed_lists
                    .iter()
                    .any(|outer| schema::is_within(path, outer)),
                open_loops: 0,
                is_repeated: unbounded.iter().any(|outer| schema::is_within(path, outer)),
                problems: Vec::new(),
            };
            match Parser::new().enable_optional_syntax(true).parse(source) {
                Ok(expression) => drop(reader.read(&expression)),
                Err(errors) => {
                    let why = errors.errors.first().map_or("", |error| &error.msg);
                    reader.problem(format!("does not parse: {why}"), "correct its syntax");
                }
            }
            reader.problems.dedup();
            for (lint, problem, cure) in reader.problems {
                flaws.push(Flaw::new(
                    lint,
                    path,
                    format!("the rule `{source}` {problem}"),
                    cure,
                ));
            }
        }
        true
    });
    flaws
}

fn is_unbounded(node: Schema) -> bool {
    match node.type_() {
        "array" => !node.has(Keyword::MaxItems),
        "object" => node.map_values().exists() && !node.has(Keyword::MaxProperties),
        "string" => ![Keyword::MaxLength, Keyword::Enum, Keyword::Format]
            .iter()
            .any(|keyword| node.has(*keyword)),
        _ => false,
    }
}

fn is_optional(expression: &IdedExpr) -> bool {
    let makers = [operators::OPT_SELECT, operators::OPT_INDEX];
    match &expression.expr {
        Expr::Call(call) => makers.contains(&call.func_name.as_str()),
        Expr::Select(select) => !select.test && is_optional(&select.operand),
        _ => false,
    }
}

struct Reader<'a> {
    root: Schema<'a>,
    /// Each with its schema, where that is known.
    variables: Vec<(String, Option<Schema<'a>>)>,
    has_old_self: bool,
    /// How many of the enclosing loops run over something unbounded.
    open_loops: usize,
    /// Whether the rule is on the items of something unbounded.
    is_repeated: bool,
    problems: Vec<(Lint, String, &'static str)>,
}

impl<'a> Reader<'a> {
    fn problem(&mut self, problem: String, cure: &'static str) {
        self.problems.push((CEL, problem, cure));
    }

    /// Returns the schema of the expression's value, if it is a part of the object.
    fn read(&mut self, expression: &IdedExpr) -> Option<Schema<'a>> {
        match &expression.expr {
            Expr::Ident(name) => {
                if name == "oldSelf" && !self.has_old_self {
                    let problem = "uses oldSelf in a list whose items cannot be matched with their old selves";
                    self.problem(
                        problem.to_owned(),
                        "give the list the list type `map`, or move the rule onto it",
                    );
                }
                self.variable(name)
            }
            Expr::Select(select) => {
                let object = self.read(&select.operand)?;
                self.field(object, &select.field).filter(|_| !select.test)
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(repeat) => self.comprehension(repeat),
            Expr::List(items) => items
                .elements
                .iter()
                .fold(None, |_, item| self.read(item).and(None)),
            Expr::Map(map) => map.entries.iter().fold(None, |_, entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => self.read(&entry.value).and(None),
                EntryExpr::StructField(_) => None,
            }),
            _ => None,
        }
    }

    fn variable(&mut self, name: &str) -> Option<Schema<'a>> {
        if let Some((_, schema)) = self.variables.iter().rfind(|(known, _)| known == name) {
            return *schema;
        }
        let own = self.variables.first()?.1?;
        if own.properties().any(|(known, _)| known == name)
            && !GLOBALS.split_whitespace().any(|global| global == name)
        {
            self.problem(
                format!("names `{name}`, which is not a variable"),
                "put `self.` before it",
            );
        }
        None
    }

    fn field(&mut self, object: Schema<'a>, name: &str) -> Option<Schema<'a>> {
        if object.is_same_node(self.root) && name == "metadata" {
            return Some(Schema::new(&METADATA));
        }
        let is_resource = object.is_same_node(self.root) || object.is_embedded_resource();
        if is_resource && ["apiVersion", "kind", "metadata"].contains(&name)
            || !object.has(Keyword::Type)
        {
            return None;
        }
        let found = object
            .properties()
            .find(|(known, _)| *known == name || unescaped(name) == *known);
        let found = found
            .map(|(_, property)| property)
            .or(object.entry(Keyword::AdditionalProperties).map(Schema::new));
        if found.is_none() {
            let cure = "rules use the names on the wire, and see only the fields in the schema";
            self.problem(format!("names `{name}`, which is not a field there"), cure);
        }
        found.filter(|property| property.exists())
    }

    fn call(&mut self, call: &CallExpr) -> Option<Schema<'a>> {
        let target = call.target.as_ref().and_then(|target| self.read(target));
        self.check_cost(call, target);
        let outer = self.variables.len();
        if BINDERS
            .split_whitespace()
            .any(|binder| binder == call.func_name)
        {
            for argument in call.args.iter().rev().skip(1) {
                if let Expr::Ident(name) = &argument.expr {
                    self.variables.push((name.clone(), None));
                }
            }
        }
        let schemas: Vec<_> = call
            .args
            .iter()
            .map(|argument| self.read(argument))
            .collect();
        self.variables.truncate(outer);
        let literal = |index: usize| match &call.args.get(index)?.expr {
            Expr::Literal(literal) => Some(literal),
            _ => None,
        };
        match (call.func_name.as_str(), &schemas[..]) {
            (operators::INDEX | operators::OPT_INDEX, [container, _]) => {
                let element = |keyword| (*container)?.entry(keyword).map(Schema::new);
                element(Keyword::Items).or(element(Keyword::AdditionalProperties))
            }
            (operators::OPT_SELECT, [object, _]) => match literal(1)? {
                LiteralValue::String(name) => self.field((*object)?, name.inner()),
                _ => None,
            },
            (operator, [left, right]) if COMPARISONS.contains(&operator) => {
                let (node, literal) = left.zip(literal(1)).or(right.zip(literal(0)))?;
                let actual = node.type_();
                let expected: &[&str] = match literal {
                    LiteralValue::String(_) => &["string"],
                    LiteralValue::Boolean(_) => &["boolean"],
                    LiteralValue::Int(_) | LiteralValue::Double(_) => &["integer", "number"],
                    _ => return None,
                };
                if !actual.is_empty() && !expected.contains(&actual) {
                    let problem = format!(
                        "compares a field of type {actual} with a value of type {}",
                        expected[0]
                    );
                    self.problem(problem, "make the two types agree");
                }
                None
            }
            _ => None,
        }
    }

    /// Only for what is too costly by far.
    fn check_cost(&mut self, call: &CallExpr, target: Option<Schema>) {
        let name = call.func_name.as_str();
        if COMPARISONS[..2].contains(&name) && call.args.iter().all(is_optional) {
            let problem = "compares two optional values, which the server finds too costly";
            let cure = "give each a value with `.orValue(...)`, or test them with `has`";
            self.problem(problem.to_owned(), cure);
        }
        if SCANS.contains(&name)
            && (self.is_repeated || self.open_loops > 0)
            && target.is_some_and(|target| target.type_() == "string" && is_unbounded(target))
        {
            let problem =
                "searches any number of strings of any length, which the server finds too costly";
            let cure = "bound the strings and their list with #[schemars(length(max = ...))]";
            self.problem(problem.to_owned(), cure);
        }
    }

    fn comprehension(&mut self, repeat: &ComprehensionExpr) -> Option<Schema<'a>> {
        let range = self.read(&repeat.iter_range);
        let is_open = range.is_some_and(|range| {
            !range.has(Keyword::MaxItems) && !range.has(Keyword::MaxProperties)
        });
        self.open_loops += usize::from(is_open);
        if is_open && self.open_loops > 1 {
            let problem =
                "nests loops over unbounded lists, which the server will likely find too costly";
            self.problems.push((
                CEL_COST,
                problem.to_owned(),
                "bound them with #[schemars(length(max = ...))]",
            ));
        }
        let item = range
            .and_then(|range| range.entry(Keyword::Items))
            .map(Schema::new)
            .filter(|_| repeat.iter_var2.is_none());
        let outer = self.variables.len();
        self.variables.push((repeat.iter_var.clone(), item));
        self.variables
            .extend(repeat.iter_var2.clone().map(|variable| (variable, None)));
        self.read(&repeat.loop_step);
        self.variables.truncate(outer);
        self.open_loops -= usize::from(is_open);
        None
    }
}

/// The field behind a CEL name such as `max__dash__age` or `__namespace__`.
fn unescaped(name: &str) -> String {
    let escapes = [
        ("__dot__", "."),
        ("__dash__", "-"),
        ("__slash__", "/"),
        ("__underscores__", "__"),
    ];
    let plain = escapes
        .iter()
        .fold(name.to_owned(), |name, (from, to)| name.replace(from, to));
    let keyword = name
        .strip_prefix("__")
        .and_then(|rest| rest.strip_suffix("__"));
    keyword
        .filter(|_| plain == name)
        .map_or(plain, str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    const ROOT: &str = "
type: object
properties:
  size: {type: integer}
  max-age: {type: string}
  labels: {type: object, additionalProperties: {type: string}}
  any: {x-kubernetes-preserve-unknown-fields: true}
  few: {type: array, maxItems: 3, items: {type: integer}}
  ports: {type: array, items: {type: object, properties: {name: {type: string}}}}
  keyed: {type: array, x-kubernetes-list-type: map, items: {type: object}}
";

    /// With `rules` on the schema at `pointer`.
    fn found(pointer: &str, rules: Value) -> Vec<Flaw> {
        let mut root = flow(ROOT);
        root.pointer_mut(pointer).unwrap()["x-kubernetes-validations"] = rules;
        flaws(Schema::new(&root))
    }

    #[test]
    fn sound_rules_pass() {
        for rule in [
            "self.size > 1.5 && self.size >= oldSelf.size",
            "self.max__dash__age == 'a'",
            "self.labels.app == self.labels['b']",
            "self.any.thing.at.all == 1",
            "self.metadata.name != '' && self.kind == 'A'",
            "self.ports.all(size, size.name != '')",
            "self.ports.all(a, self.few.all(b, b > 0))",
            "self.?size.orValue(0) > 0",
        ] {
            let messages = found("", json!([{"rule": rule}]))
                .into_iter()
                .map(|flaw| flaw.message);
            assert_eq!(String::from_iter(messages), "");
        }
    }

    #[test]
    fn each_mistake_is_named() {
        for (rule, check, expected) in [
            (
                "self.sise > 0",
                "cel",
                "names `sise`, which is not a field there",
            ),
            (
                "has(self.none)",
                "cel",
                "names `none`, which is not a field there",
            ),
            (
                "self.?none.hasValue()",
                "cel",
                "names `none`, which is not a field there",
            ),
            (
                "self.ports[0].nam == ''",
                "cel",
                "names `nam`, which is not a field there",
            ),
            (
                "self.ports.all(p, p.nam == '')",
                "cel",
                "names `nam`, which is not a field there",
            ),
            (
                "has(self.metadata.labels)",
                "cel",
                "names `labels`, which is not a field there",
            ),
            ("size > 0", "cel", "names `size`, which is not a variable"),
            (
                "self.size == 'a'",
                "cel",
                "compares a field of type integer with a value of type string",
            ),
            (
                "1 == self.labels['a']",
                "cel",
                "compares a field of type string with a value of type integer",
            ),
            (
                "self.ports.all(a, self.ports.all(b, a != b))",
                "cel-cost",
                "nests loops over unbounded lists, which the server will likely find too costly",
            ),
        ] {
            let flaws = found("", json!([{"rule": rule}])).into_iter();
            let expected = (check, format!("the rule `{rule}` {expected}"));
            assert_eq!(
                Vec::from_iter(flaws.map(|flaw| (flaw.lint.name, flaw.message))),
                [expected]
            );
        }
    }

    #[test]
    fn a_message_expression_must_parse_too() {
        let flaws = found("", json!([{"rule": "true", "messageExpression": "1 +"}]));
        let openings = flaws.iter().map(|flaw| flaw.message.split(':').next());
        assert_eq!(
            Vec::from_iter(openings),
            [Some("the rule `1 +` does not parse")]
        );
    }

    #[test]
    fn old_self_needs_items_that_can_be_matched() {
        for (pointer, expected) in [
            ("/properties/ports", ""),
            ("/properties/keyed/items", ""),
            ("/properties/ports/items/properties/name", ".ports[*].name"),
        ] {
            let flaws = found(pointer, json!([{"rule": "self == oldSelf"}]));
            assert_eq!(
                String::from_iter(flaws.into_iter().map(|flaw| flaw.path)),
                expected
            );
        }
    }
}
