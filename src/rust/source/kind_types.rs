//! Reads the file that holds the types of one version of a kind.

use std::ops::Range;

use quote::ToTokens;
use syn::{Item, ItemStruct};

use super::{attributes::setting, file::SourceFile};
use crate::{
    diagnostic::{Error, Result},
    formats::line_endings::plain,
    project::StagedFiles,
};

/// Types that mean the same in any module, unless the file defines its own.
const PORTABLE: &str = "BTreeMap BTreeSet HashMap IntOrString Option Quantity String Vec bool \
    f32 f64 i8 i16 i32 i64 u8 u16 u32 u64";

pub struct KindTypes {
    file: SourceFile,
    spec: ItemStruct,
}

pub struct Field {
    pub name: String,
    /// Its type, if another module that spells it the same means the same.
    pub portable_type: Option<String>,
}

impl KindTypes {
    pub fn read(staged: &StagedFiles, path: &str, kind: &str) -> Result<Self> {
        let missing = || {
            Error::new(
                format!("found no struct with #[kube(kind = \"{kind}\")] in {path}"),
                "move the types back there for this command",
            )
        };
        let file = SourceFile::read(staged, path)?.ok_or_else(missing)?;
        let quoted = format!("{kind:?}");
        let spec = file.syntax.items.iter().find_map(|item| match item {
            Item::Struct(it) => {
                (setting(&it.attrs, "kube", "kind")?.to_string() == quoted).then(|| it.clone())
            }
            _ => None,
        });
        let spec = spec.ok_or_else(missing)?;
        Ok(Self { file, spec })
    }

    pub fn spec_name(&self) -> String {
        self.spec.ident.to_string()
    }

    pub fn has_status(&self) -> bool {
        setting(&self.spec.attrs, "kube", "status").is_some()
    }

    pub fn spec_fields(&self) -> Vec<Field> {
        let fields = self.spec.fields.iter().filter_map(|field| {
            let spelling = field.ty.to_token_stream().to_string();
            let mut words = spelling.split(|c: char| !c.is_alphanumeric() && c != '_');
            let is_portable = |word: &str| {
                PORTABLE.split(' ').any(|portable| portable == word) && !self.defines(word)
            };
            let portable = words.all(|word| word.is_empty() || is_portable(word));
            Some(Field {
                name: field.ident.as_ref()?.to_string(),
                portable_type: portable.then_some(spelling),
            })
        });
        fields.collect()
    }

    fn defines(&self, name: &str) -> bool {
        self.file.syntax.items.iter().any(|item| match item {
            Item::Struct(it) => it.ident == name,
            Item::Enum(it) => it.ident == name,
            Item::Type(it) => it.ident == name,
            _ => false,
        })
    }

    /// The file's text as another version, which is not the one that is stored.
    pub fn as_version(&self, version: &str) -> String {
        let mut edits: Vec<(Range<usize>, String)> = Vec::new();
        let storage = setting(&self.spec.attrs, "kube", "storage");
        edits.extend(
            storage
                .iter()
                .map(|setting| (setting.span().byte_range(), "false".to_owned())),
        );
        if let Some(old) = setting(&self.spec.attrs, "kube", "version") {
            let gap = match self.file.indentation(old.span()) {
                "" => " ".to_owned(),
                indentation => format!("\n{indentation}"),
            };
            let unstored = storage.map_or(format!(",{gap}storage = false"), |_| String::new());
            edits.push((old.span().byte_range(), format!("{version:?}{unstored}")));
        }
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        let mut text = self.file.text.clone();
        for (range, replacement) in edits {
            text.replace_range(range, &replacement);
        }
        plain(&text)
    }
}
