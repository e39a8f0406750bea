//! The commands that build a project, the code that they generate, and the installs of opgen.

use opgen_test_support as support;

mod delete;
mod distribution;
mod docs;
mod gate;
mod generate;
mod import;
mod insertion;
mod interruptions;
mod runtime_source;
mod scaffold;
mod separate_crate;
mod sequences;
mod signatures;
mod surroundings;
mod test_kit;
mod upgrade;
mod webhooks;
