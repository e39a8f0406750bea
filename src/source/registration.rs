//! Adds a call to the chain that starts with `Operator::new`, in whichever file that now is.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Expr, ExprMethodCall,
    spanned::Spanned,
    visit::{self, Visit},
};

use super::{SourceFile, modules::LIBRARY, sources};
use crate::{
    diagnostic::{Context, Error, Result, listed},
    plan::Plan,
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
        Ok(call.replace(",>", ">").replace(",)", ")"))
    }
}

pub fn register(plan: &mut Plan, crate_name: &str, registration: &Registration) -> Result<()> {
    let mut chains = Vec::new();
    for path in sources(plan)? {
        if plan.read(&path)?.is_some_and(|it| it.contains("Operator"))
            && let Some(file) = SourceFile::read(plan, &path)?
        {
            let mut finder = Finder::default();
            finder.visit_file(&file.syntax);
            if !finder.chains.is_empty() {
                chains.push((file, finder.chains));
            }
        }
    }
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
    if chain.tokens.contains(&call) {
        return Ok(());
    }
    let deeper = if chain.last_is_on_first_line {
        "    "
    } else {
        ""
    };
    let line = format!("\n{}{deeper}{call}", file.indentation(chain.last_call));
    file.insert(plan, file.after(chain.end), &line)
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
    /// Its text without spaces.
    tokens: String,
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
        let (mut root, mut last): (_, Option<&ExprMethodCall>) = (expression, None);
        while let Expr::MethodCall(call) = root {
            if BUILDER_METHODS.iter().any(|name| call.method == name) {
                last = last.or(Some(call));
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
        let last_call = last.map_or(constructor.span(), |call| call.method.span());
        let brackets = last.map_or(&constructor.paren_token, |call| &call.paren_token);
        self.chains.push(Chain {
            last_call,
            end: brackets.span.close(),
            last_is_on_first_line: last_call.start().line == constructor.span().start().line,
            in_module: self.module_depth > 0,
            tokens: squeezed(expression),
        });
    }
}

fn squeezed(syntax: &impl ToTokens) -> String {
    syntax.to_token_stream().to_string().replace(' ', "")
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut attributes = attributes.iter().map(|it| squeezed(&it.meta));
    attributes.any(|it| it == "cfg(test)" || it == "test" || it.ends_with("::test"))
}
