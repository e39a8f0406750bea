//! Writes an application's operator as Rust.

mod children;
mod common;
mod controller;
mod label_groups;
mod permissions;
mod printing;
mod texts;
mod types;

use serde_json::Value;

use super::operator::Operator;
use crate::{diagnostic::Result, scaffold::layout::Layout, system::rustfmt};

pub struct Code {
    pub types: String,
    pub controller: String,
    /// By their paths from the controller's folder.
    pub parts: Vec<(String, String)>,
}

pub fn write(
    operator: &Operator,
    type_name: &str,
    layout: &Layout,
    variables: &Value,
) -> Result<Code> {
    let kind_path = format!("crate::{}::{type_name}", layout.types.join("::"));
    let mut common = common::Common::new(operator, &kind_path);
    let mut files = texts::Files::default();
    let (builders, mut modules) = children::modules(&mut common, &mut files)?;
    modules.extend(
        permissions::module(&operator.grants)?.map(|module| ("permissions".to_owned(), module)),
    );
    let reconciler = controller::Reconciler::new(&mut common, &builders)?;
    modules.extend(common.module()?.map(|module| ("common".to_owned(), module)));
    let controller = reconciler.file(&Vec::from_iter(modules.keys()), variables)?;

    let mut types = types::file(operator, &kind_path, variables)?;
    let controller = std::thread::scope(|scope| {
        let formatting = scope.spawn(|| rustfmt::formatted(controller.clone()));
        rustfmt::format_all(&mut Vec::from_iter(
            modules.values_mut().chain([&mut types]),
        ));
        formatting.join().unwrap_or(controller.clone())
    });
    let modules = modules
        .into_iter()
        .map(|(name, text)| (format!("{name}.rs"), text));
    Ok(Code {
        types,
        controller,
        parts: modules.chain(files.written).collect(),
    })
}
