//! Changes to the pod template of a workload, before it is applied.

mod overrides;
mod roll;

pub use overrides::PodTemplateOverride;
pub(crate) use roll::CONFIG_HASH;
pub use roll::{PodConfig, roll_on_change};
