//! Changes to the pod template of a workload, before it is applied.

mod overrides;
mod privileges;
mod roll;
mod strategic_merge;

pub use overrides::PodTemplateOverride;
pub use privileges::PodPrivilege;
pub use roll::{PodConfig, roll_on_change};
