//! The commands, as far as they need no compiler and no cluster. `make test-quick` runs these.

use opgen_test_support as support;

mod applications;
mod bad_input;
mod bundle;
mod delete;
mod diff_crd;
mod docs;
mod import;
mod insertion;
mod interruptions;
mod limits;
mod port;
mod programs;
mod releasing;
mod runtime_source;
mod scaffold;
mod separate_crate;
mod sequences;
mod surroundings;
mod upgrade;
mod webhooks;
