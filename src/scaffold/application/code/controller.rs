//! The controller and its reconciler, which applies the children in order.

use std::collections::{BTreeMap, BTreeSet};

use heck::ToSnakeCase;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use serde_json::Value;

use super::{
    children::{Builder, mentions_app},
    common::{Common, User},
    printing,
};
use crate::{
    diagnostic::{Error, Result},
    project::templates,
    rust::identifiers::{self, Scope},
    scaffold::application::child::{Child, Hook},
};

const MOST_PARAMETERS: usize = 32;
/// What others need comes first, as a role before its binding.
const FIRST: &str = "ServiceAccount Secret ConfigMap PersistentVolumeClaim ClusterRole Role ClusterRoleBinding RoleBinding Service";
/// These need the workloads, or would stand in their way.
const LAST: &str = "HorizontalPodAutoscaler Ingress MutatingWebhookConfiguration ValidatingWebhookConfiguration \
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding";
/// From this many on, like children are applied in a loop.
const LOOP: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Groundwork,
    HookBefore(i64),
    Workloads,
    Finish,
    HookAfter(i64),
}

pub struct Reconciler {
    user: User,
    /// The template's variables.
    parts: Value,
}

/// What is known while the reconciler's body is written.
struct Body<'a, 'b> {
    common: &'a mut Common<'b>,
    user: User,
    /// By kind, group and whether it is `Manages`: the parameter and the kind's type.
    handles: BTreeMap<(String, String, bool), (Ident, TokenStream)>,
    conditions: Scope,
    status: TokenStream,
}

impl Reconciler {
    pub fn new(common: &mut Common, builders: &[Builder]) -> Result<Self> {
        let operator = common.operator;
        let mut user = User::new(Some("self::common"));
        let kind_path = common.kind_path;
        for path in [
            "std::sync::Arc",
            "opgen_runtime::Controller",
            "opgen_runtime::Result",
            kind_path,
        ] {
            user.imports.add(path);
        }
        let mut body = Body {
            status: user.imports.add(&format!("{kind_path}Status")),
            common,
            user,
            handles: BTreeMap::new(),
            conditions: Scope::default(),
        };
        let parameters = body.parameters()?;

        let mut children = Vec::from_iter(operator.children.iter().zip(builders));
        children.sort_by_key(|(child, builder)| {
            let rank = FIRST
                .split(' ')
                .chain(LAST.split(' '))
                .position(|kind| kind == child.manifest.kind);
            (
                stage_of(child),
                rank.unwrap_or(usize::MAX),
                &child.manifest.kind,
                !is_plain(child),
                builder.is_fallible,
            )
        });
        let mut stages = Vec::new();
        let mut uses_app = false;
        for stage in children.chunk_by(|a, b| stage_of(a.0) == stage_of(b.0)) {
            let signature = |(child, builder): &(&Child, &Builder)| {
                (key_of(child), builder.takes_app, builder.is_fallible)
            };
            let alike = stage
                .chunk_by(|a, b| is_plain(a.0) && is_plain(b.0) && signature(a) == signature(b));
            let statements: TokenStream = alike.map(|group| body.apply_all(group)).collect();
            uses_app |= mentions_app(&statements);
            stages.push(printing::statements(statements)?);
        }
        let waits = children
            .iter()
            .any(|(child, _)| child.is_job() && child.hook.is_some());
        let settings = body
            .settings()
            .into_iter()
            .map(|setting| printing::statements(quote!(controller #setting)));
        let settings =
            settings.map(|setting| Ok(setting?.replacen("controller", "", 1).trim().to_owned()));
        let parts = serde_json::json!({
            "settings": settings.collect::<Result<Vec<_>>>()?,
            "has_grants": !operator.grants.is_empty(),
            "app": if uses_app { "app" } else { "_app" },
            "parameters": parameters,
            "body": stages.join("\n\n"),
            "waits": waits,
            "keeps_names": operator.names.are_kept,
        });
        Ok(Self {
            user: body.user,
            parts,
        })
    }

    pub fn file(mut self, modules: &[&String], variables: &Value) -> Result<String> {
        self.parts["modules"] = serde_json::json!(modules);
        self.parts["imports"] = self.user.imports.lines().into();
        let mut variables = variables.clone();
        variables["reconciler"] = self.parts;
        templates::render("api/application_controller.rs.tera", &variables)
    }
}

impl Body<'_, '_> {
    fn parameters(&mut self) -> Result<Vec<String>> {
        let mut names = Scope::reserving(["app", "build", "options"]);
        let kinds = BTreeMap::from_iter(
            self.common
                .operator
                .children
                .iter()
                .map(|child| (key_of(child), child)),
        );
        if kinds.len() >= MOST_PARAMETERS {
            let cause = format!(
                "the children are of {} kinds, and a reconciler takes {} at most",
                kinds.len(),
                MOST_PARAMETERS - 1
            );
            return Err(Error::new(
                cause,
                "make a kind for each part of the application",
            ));
        }
        let parameters = kinds.into_iter().map(|(key, child)| {
            let plural = plural_of(child);
            let name = format_ident!(
                "{}",
                names.take(&[plural.clone(), format!("other_{plural}")])
            );
            let handle = self.user.imports.add(if child.is_managed() {
                "opgen_runtime::Manages"
            } else {
                "opgen_runtime::Owns"
            });
            let type_ = child.kind.type_.tokens(&mut self.user.imports);
            let parameter = format!(
                "{name}: {}",
                quote!(#handle<#type_>).to_string().replace(' ', "")
            );
            self.handles.insert(key, (name, type_));
            parameter
        });
        Ok(parameters.collect())
    }

    fn handle_of(&self, child: &Child) -> TokenStream {
        let handle = self.handles.get(&key_of(child)).map(|(handle, _)| handle);
        quote!(#handle)
    }

    fn apply_all(&mut self, alike: &[(&Child, &Builder)]) -> TokenStream {
        let [(child, builder), ..] = alike else {
            return TokenStream::new();
        };
        if alike.len() < LOOP {
            return alike
                .iter()
                .map(|(child, builder)| self.apply(child, builder))
                .collect();
        }
        let handle = self.handle_of(child);
        let functions = alike.iter().map(|entry| path_of(entry.1));
        let desired = call(quote!(build), builder);
        quote!(for build in [#(#functions),*] { #handle.apply(#desired).await?; })
    }

    fn apply(&mut self, child: &Child, builder: &Builder) -> TokenStream {
        let handle = self.handle_of(child);
        let desired = call(path_of(builder), builder);
        let spec = &self.common.operator.spec;
        if let Some(field) = child.replaced_by {
            let field = format_ident!("{}", spec.fields[field].name);
            return quote!(if app.spec.#field.is_none() { #handle.create_once(#desired).await?; });
        }
        if child.is_job() {
            return self.run_once(child, &handle, &desired);
        }
        if is_plain(child) {
            return quote!(#handle.apply(#desired).await?;);
        }
        let options = self.user.imports.add("opgen_runtime::ApplyOptions");
        let option = if child.is_scaled {
            quote!(hand_over("spec.replicas"))
        } else {
            quote!(replace())
        };
        quote! {
            let options = #options::new().#option;
            #handle.apply_with(#desired, options).await?;
        }
    }

    fn run_once(
        &mut self,
        job: &Child,
        handle: &TokenStream,
        desired: &TokenStream,
    ) -> TokenStream {
        let operator = self.common.operator;
        let name = operator.components.word_for(job);
        let name = if name.is_empty() { "job" } else { &name };
        let condition = self
            .conditions
            .take_one(&format!("{}Completed", identifiers::capitalized(name)));
        let fields = BTreeSet::from_iter(job.fields.values())
            .into_iter()
            .map(|index| &operator.spec.fields[*index]);
        let inputs = Vec::from_iter(
            fields
                .filter(|field| field.is_job_input)
                .map(|field| format_ident!("{}", field.name)),
        );
        let input = match &inputs[..] {
            [one] => quote!(&app.spec.#one),
            _ => quote!(&(#(&app.spec.#inputs),*)),
        };
        let run = quote!(#handle.run_once(#condition, input, job).await?);
        let start = quote!(let (job, input) = (#desired, #input););
        if job.hook.is_none() {
            return quote!(#start #run;);
        }
        let outcome = self.user.imports.add("opgen_runtime::Outcome");
        let status = &self.status;
        let what = format!("the Job {}", operator.names.suffix(&job.name));
        quote!(#start if !#run { return Ok(#outcome::waiting(#status::default(), #what)); })
    }

    /// The calls on the controller's builder.
    fn settings(&mut self) -> Vec<TokenStream> {
        let children = &self.common.operator.children;
        let mut settings = Vec::new();
        let mut waiting = BTreeSet::new();
        let mut unpruned = BTreeSet::new();
        for (key, (_, type_)) in &self.handles {
            let of_kind = Vec::from_iter(children.iter().filter(|child| key_of(child) == *key));
            let name = type_.to_string();
            if of_kind.iter().any(|child| child.kind.awaits_controller)
                && waiting.insert(name.clone())
            {
                settings.push(quote!(.ready_until_reported::<#type_>()));
            }
            // A generated password must still be there if the user goes back to it.
            if of_kind.iter().any(|child| child.replaced_by.is_some()) && unpruned.insert(name) {
                settings.push(quote!(.never_prune::<#type_>()));
            }
            let kept = Vec::from_iter(of_kind.iter().filter(|child| child.is_kept));
            let owner = self.user.imports.add(self.common.kind_path);
            if kept.len() == of_kind.len() {
                settings.push(quote!(.retain_when(|_: &#owner, _: &#type_| true)));
            } else if !kept.is_empty() {
                let names = kept
                    .iter()
                    .flat_map(|child| child.texts.get("/metadata/name"))
                    .flatten();
                let names =
                    Vec::from_iter(names.map(|piece| self.common.piece(&mut self.user, piece)));
                let names = quote!([#(Some(#names)),*]);
                let app = if mentions_app(&names) {
                    quote!(app)
                } else {
                    quote!(_)
                };
                settings.push(quote!(.retain_when(|#app: &#owner, it: &#type_| #names.contains(&it.metadata.name))));
            }
        }
        settings
    }
}

fn key_of(child: &Child) -> (String, String, bool) {
    (
        child.manifest.kind.clone(),
        format!("{}/{}", child.group, child.version),
        child.is_managed(),
    )
}

/// With the words of the kind: `config_maps`.
fn plural_of(child: &Child) -> String {
    let kind = child.manifest.kind.to_snake_case();
    let start = kind.rsplit_once('_').map_or("", |(start, _)| start);
    let last = child
        .kind
        .plural
        .strip_prefix(&start.replace('_', ""))
        .unwrap_or(&child.kind.plural);
    identifiers::field(&format!("{start} {last}"))
}

fn stage_of(child: &Child) -> Stage {
    match child.hook.filter(|_| child.is_job()) {
        Some(Hook::Before(weight)) => Stage::HookBefore(weight),
        Some(Hook::After(weight)) => Stage::HookAfter(weight),
        None if child.pod_template().is_some() => Stage::Workloads,
        None if LAST.split(' ').any(|last| last == child.manifest.kind) => Stage::Finish,
        None => Stage::Groundwork,
    }
}

/// Whether `apply` is all that it takes.
fn is_plain(child: &Child) -> bool {
    let is_immutable =
        child.is("", "Pod") || (child.is("", "ConfigMap") && child.json["immutable"] == true);
    !child.is_job() && !child.is_scaled && child.replaced_by.is_none() && !is_immutable
}

fn path_of(
    Builder {
        module, function, ..
    }: &Builder,
) -> TokenStream {
    quote!(#module::#function)
}

fn call(function: TokenStream, builder: &Builder) -> TokenStream {
    let app = builder.takes_app.then(|| quote!(&app));
    let check = builder.is_fallible.then(|| quote!(?));
    quote!(#function(#app) #check)
}
