//! The runtime under races, kills and load. Each test has a control plane to itself.

use opgen_test_support as support;

mod campaign;
mod convergence;
mod deadlines;
mod leadership;
mod planning;
mod reviews;
mod verify;
