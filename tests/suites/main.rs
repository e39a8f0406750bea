//! Checks on the test suites themselves.

mod unused_support;
