//! Adds and removes calls in the chain that starts with `Operator::new`, wherever that now is.

use std::ops::Range;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    Expr, ExprMethodCall,
    spanned::Spanned,
    visit::{self, Visit},
};

use super::{
    attributes::squeezed,
    file::{LIBRARY, SourceFile, sources},
    test_code::{is_for_tests, is_test_file},
};
use crate::{
    diagnostic::{Context, Error, Result, listed},
    project::StagedFiles,
};

const BUILDER_METHODS: [&str; 8] = [
    "controller",
    "crd",
    "leader_task",
    "rule",
    "source_dir",
    "state",
    "version",
    "webhook",
];

/// Each holds a path from the crate's root.
pub enum Registration {
    Crd(String),
    Controller(String),
    Webhook(String),
}

impl Registration {
    fn call(&self, prefix: &str) -> Result<TokenStream> {
        let path = |path: &str| syn::parse_str::<syn::Path>(&format!("{prefix}{path}")).or_bug();
        Ok(match self {
            Self::Crd(type_path) => path(type_path).map(|path| quote!(.crd::<#path>()))?,
            Self::Webhook(module) => path(module).map(|path| quote!(.webhook(#path::webhook())))?,
            Self::Controller(module) => {
                path(module).map(|path| quote!(.controller(#path::controller())))?
            }
        })
    }

    fn text(&self, prefix: &str) -> Result<String> {
        let call = self.call(prefix)?;
        let file = syn::parse2(quote!(fn f() { x #call })).or_bug()?;
        // prettyplease breaks lines sooner than rustfmt, and no call here holds a space.
        let printed: String = prettyplease::unparse(&file).split_whitespace().collect();
        let call = printed.trim_start_matches("fnf(){x").trim_end_matches('}');
        Ok(without_trailing_commas(call))
    }
}

/// The files that have chains, with those.
fn chains(staged: &StagedFiles) -> Result<Vec<(SourceFile, Vec<Chain>)>> {
    let mut chains = Vec::new();
    for path in sources(staged)? {
        if staged
            .read(&path)?
            .is_some_and(|text| text.contains("Operator"))
            && let Some(file) = SourceFile::read(staged, &path)?
        {
            let found = chains_in(&file);
            if !found.is_empty() && !is_test_file(staged, &path)? {
                chains.push((file, found));
            }
        }
    }
    Ok(chains)
}

pub fn register(
    staged: &mut StagedFiles,
    crate_name: &str,
    registration: &Registration,
) -> Result<()> {
    let chains = chains(staged)?;
    let (file, chain) = match &chains[..] {
        [(file, found)] if found.len() == 1 => (file, &found[0]),
        _ => return Err(no_single_place(&chains, &registration.text("")?)),
    };

    let prefix = match file.path.as_str() {
        "src/main.rs" => format!("{crate_name}::"),
        LIBRARY if !chain.in_module => String::new(),
        _ => "crate::".to_owned(),
    };
    let call = registration.text(&prefix)?;
    if chain.calls.iter().any(|earlier| earlier.text == call) {
        return Ok(());
    }
    let deeper = if chain.last_is_on_first_line {
        "    "
    } else {
        ""
    };
    let line = format!("\n{}{deeper}{call}", file.indentation(chain.last_call));
    file.insert(staged, file.after(chain.end), &line)
}

/// Undoes [`register`]. Returns the call if no chain has it.
pub fn unregister(
    staged: &mut StagedFiles,
    crate_name: &str,
    registration: &Registration,
    force: bool,
) -> Result<Option<String>> {
    let wanted = registration.text("")?;
    let opening = wanted.trim_end_matches(')');
    for (file, chains) in chains(staged)? {
        for call in chains.iter().flat_map(|chain| &chain.calls) {
            let text = ["crate", crate_name]
                .iter()
                .fold(call.text.clone(), |text, root| {
                    text.replace(&format!("({root}::"), "(")
                        .replace(&format!("<{root}::"), "<")
                });
            if !text.starts_with(opening) {
                continue;
            }
            let Range { start, end } = call.range;
            if (text != wanted || file.text[start..end].contains('/')) && !force {
                let line = file.text[..start].lines().count();
                return Err(Error::new(
                    format!("{}:{line}: you have added to `{wanted}`", file.path),
                    "remove that call by hand first, or pass --force",
                ));
            }
            // What follows the call must not end up inside a comment on the line above.
            let is_last = file.text[end..]
                .lines()
                .next()
                .is_none_or(|rest| rest.trim().is_empty());
            let follows_comment = file.text[call.receiver_end..start].contains("//");
            let line_break = file
                .break_before(start)
                .filter(|_| is_last || !follows_comment);
            file.save(staged, file.spliced(line_break.unwrap_or(start)..end, ""))?;
            return Ok(None);
        }
    }
    Ok(Some(wanted))
}

/// The text of `to`, with the registrations that end the chain in `from`.
pub(super) fn copy(from: &SourceFile, to: &SourceFile) -> String {
    let [source, target] = [from, to].map(|file| chains_in(file).pop());
    let is_registration = |call: &&Call| {
        let mut openings = [".crd::", ".controller(", ".webhook("].into_iter();
        openings.any(|opening| call.text.starts_with(opening))
    };
    let calls = source.iter().flat_map(|chain| &chain.calls);
    let calls: Vec<&Call> = calls.take_while(is_registration).collect();
    match (calls.last(), calls.first(), target) {
        (Some(first), Some(last), Some(target)) => {
            let end = target.end.byte_range().end;
            to.spliced(end..end, &from.text[first.receiver_end..last.range.end])
        }
        _ => to.text.clone(),
    }
}

fn chains_in(file: &SourceFile) -> Vec<Chain> {
    let mut finder = Finder::default();
    finder.visit_file(&file.syntax);
    finder.chains
}

fn no_single_place(found: &[(SourceFile, Vec<Chain>)], call: &str) -> Error {
    let places = found.iter().flat_map(|(file, chains)| {
        let lines = chains.iter().map(|chain| chain.last_call.start().line);
        lines.map(|line| format!("{}:{line}", file.path))
    });
    let cause = match listed(places).as_str() {
        "" => "found no `Operator::new(...)` under src to register with".to_owned(),
        places => format!("found more than one `Operator::new(...)` to register with:{places}"),
    };
    let cure = format!("keep exactly one outside tests, so that `{call}` can be added to it");
    Error::new(cause, cure)
}

struct Chain {
    /// The name of the last builder call, and its closing bracket.
    last_call: Span,
    end: Span,
    last_is_on_first_line: bool,
    in_module: bool,
    /// The last comes first.
    calls: Vec<Call>,
}

struct Call {
    /// Without spaces, comments and trailing commas.
    text: String,
    /// From its dot to its closing bracket.
    range: Range<usize>,
    receiver_end: usize,
}

impl Call {
    fn of(call: &ExprMethodCall) -> Self {
        let method = &call.method;
        let generics = &call.turbofish;
        let arguments = &call.args;
        let text = squeezed(&quote!(.#method #generics (#arguments)));
        let receiver_end = match &*call.receiver {
            Expr::MethodCall(it) => it.paren_token.span.close(),
            other => other.span(),
        };
        let [start, end] = [call.dot_token.span(), call.paren_token.span.close()];
        Self {
            text: without_trailing_commas(&text),
            range: start.byte_range().start..end.byte_range().end,
            receiver_end: receiver_end.byte_range().end,
        }
    }
}

#[derive(Default)]
struct Finder {
    chains: Vec<Chain>,
    module_depth: usize,
}

impl<'ast> Visit<'ast> for Finder {
    fn visit_item_mod(&mut self, module: &'ast syn::ItemMod) {
        if !is_for_tests(&module.attrs) {
            self.module_depth += 1;
            visit::visit_item_mod(self, module);
            self.module_depth -= 1;
        }
    }

    fn visit_item_fn(&mut self, function: &'ast syn::ItemFn) {
        if !is_for_tests(&function.attrs) {
            visit::visit_item_fn(self, function);
        }
    }

    fn visit_expr(&mut self, expression: &'ast Expr) {
        let mut root = expression;
        let mut calls = Vec::new();
        while let Expr::MethodCall(call) = root {
            if BUILDER_METHODS.iter().any(|name| call.method == name) {
                calls.push(call);
            }
            root = &call.receiver;
        }
        let Expr::Call(constructor) = root else {
            return visit::visit_expr(self, expression);
        };
        let function = squeezed(&constructor.func);
        if function != "Operator::new" && !function.ends_with("::Operator::new") {
            return visit::visit_expr(self, expression);
        }
        let last = calls.first();
        let last_call = last.map_or(constructor.span(), |call| call.method.span());
        let brackets = last.map_or(&constructor.paren_token, |call| &call.paren_token);
        self.chains.push(Chain {
            last_call,
            end: brackets.span.close(),
            last_is_on_first_line: last_call.start().line == constructor.span().start().line,
            in_module: self.module_depth > 0,
            calls: calls.into_iter().map(Call::of).collect(),
        });
    }
}

fn without_trailing_commas(call: &str) -> String {
    call.replace(",>", ">").replace(",)", ")")
}
