//! The annotations with which users steer the operator.

use kube::ResourceExt;

const PAUSED: &str = "platform.example.com/paused";
/// Any change of its value on a Database asks for a new password.
pub const ROTATION: &str = "platform.example.com/rotate-password";

pub fn is_paused(object: &impl ResourceExt) -> bool {
    let paused = object.annotations().get(PAUSED);
    paused.is_some_and(|it| it == "true")
}

pub fn rotation(object: &impl ResourceExt) -> &str {
    let rotation = object.annotations().get(ROTATION);
    rotation.map_or("", String::as_str)
}
