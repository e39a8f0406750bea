use std::{
    any::{TypeId, type_name},
    fmt,
};

use super::kind::{Kind, KubeObject};

/// The type of a parameter that has to do with one kind, as a value.
#[derive(Clone, Debug, PartialEq)]
pub struct ParamType {
    pub(crate) id: TypeId,
    type_name: &'static str,
    pub(crate) kind: Kind,
}

impl ParamType {
    pub(crate) fn new<P: 'static, K: KubeObject>() -> Self {
        Self {
            id: TypeId::of::<P>(),
            type_name: type_name::<P>(),
            kind: Kind::of::<K>(),
        }
    }
}

/// As a signature spells it, such as `Follows<Secret>`.
impl fmt::Display for ParamType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut paths = self.type_name.split_inclusive('<');
        paths.try_for_each(|path| formatter.write_str(path.rsplit("::").next().unwrap_or(path)))
    }
}
