//! The rules that the operator holds only to pass them on.

use quote::quote;

use super::printing;
use crate::{
    diagnostic::Result, model::rule::Rule, rust::values::Imports,
    scaffold::application::grants::REASON,
};

/// `None` if there are none.
pub fn module(grants: &[Rule]) -> Result<Option<String>> {
    if grants.is_empty() {
        return Ok(None);
    }
    let mut imports = Imports::default();
    imports.add("opgen_runtime::Rule");
    let rules = grants.iter().map(|rule| {
        let group = &rule.group;
        let resource = &rule.resource;
        let verbs = &rule.verbs;
        if rule.non_resource {
            return quote!(Rule::non_resource(#resource, &[#(#verbs),*]));
        }
        let limit = match (&rule.limit.namespace, &rule.limit.names) {
            (Some(namespace), Some(names)) => {
                Some(quote!(namespace(#namespace).named(&[#(#names),*])))
            }
            (Some(namespace), None) => Some(quote!(namespace(#namespace))),
            (None, names) => names.as_ref().map(|names| quote!(names(&[#(#names),*]))),
        };
        let limit = limit.map(|limit| {
            let type_ = imports.add("opgen_runtime::Limit");
            quote!(.limit(#type_::#limit))
        });
        let reach = rule.cluster_wide.then(|| quote!(.cluster_wide()));
        quote!(Rule::new(#group, #resource, &[#(#verbs),*]) #reach #limit)
    });
    let rules = Vec::from_iter(rules);
    let function = quote! {
        /// Change these with the roles' rules, then run `opgen gen`.
        pub fn passed_on() -> impl Iterator<Item = Rule> {
            let rules = [#(#rules),*];
            rules.into_iter().map(|rule| rule.because(#REASON))
        }
    };
    let heading = "Kubernetes lets an operator create or bind a role only if it holds that role's permissions.";
    printing::file(heading, &imports, vec![function]).map(Some)
}
