//! What a release promised and can be seen without a compiler or a cluster.

use opgen_test_support as support;

mod chart_values;
mod commands;
mod comparison;
mod frozen_project;
mod help;
mod make_targets;
mod releases;
mod upgrade_steps;
