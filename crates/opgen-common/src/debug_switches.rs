//! The environment variables with which `opgen verify` and opgen's own tests steer a debug build of an
//! operator. A release build ignores them all.

/// Names the file to which the operator appends its [transcript](crate::transcript).
pub const TRANSCRIPT: &str = "OPGEN_TRANSCRIPT";
/// Says that the operator is one of the many short-lived ones that `opgen verify --explore` starts.
pub const EXPLORING: &str = "OPGEN_EXPLORING";
/// Divides the runtime's deadlines and polling periods by that number.
pub const TIMER_SPEED: &str = "OPGEN_TIMER_SPEED";
