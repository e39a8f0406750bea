//! Fields of a child that are left to another controller, such as `replicas` to an autoscaler.
//!
//! An apply that leaves out a field which we alone own resets it. So each apply repeats the value of
//! exactly the version that it is written to, and neither the hash nor the search for drift sees it.

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct HandedOver(Vec<(String, Value)>);

impl HandedOver {
    /// Takes the fields at `paths`, such as `spec.replicas`, out of `desired`.
    pub fn take(paths: &[String], desired: &mut Value) -> Self {
        let take = |path: &String| {
            let field = path
                .split('.')
                .try_fold(&mut *desired, |parent, name| parent.get_mut(name));
            (path.clone(), field.map(Value::take).unwrap_or_default())
        };
        Self(paths.iter().map(take).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With the values that `live` has, where it has them.
    pub fn as_in(&self, live: &Value) -> Self {
        let current = |(path, initial): &(String, Value)| {
            let value = Some(path.split('.').fold(live, |parent, name| &parent[name]));
            (
                path.clone(),
                value
                    .filter(|value| !value.is_null())
                    .unwrap_or(initial)
                    .clone(),
            )
        };
        Self(self.0.iter().map(current).collect())
    }

    pub fn put_into(&self, mut body: Value) -> Value {
        for (path, value) in self.0.iter().filter(|(_, value)| !value.is_null()) {
            let wrap = |inner, name: &str| serde_json::json!({name: inner});
            json_patch::merge(&mut body, &path.rsplit('.').fold(value.clone(), wrap));
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_has_the_live_value_or_else_the_desired_one() {
        let mut desired = json!({"spec": {"replicas": 2, "image": "a"}});
        let paths = ["spec.replicas", "spec.image.deeper", "spec.absent"].map(str::to_owned);
        let handed = HandedOver::take(&paths, &mut desired);
        assert_eq!(desired, json!({"spec": {"replicas": null, "image": "a"}}));
        for (live, replicas) in [(json!({}), 2), (json!({"spec": {"replicas": 0}}), 0)] {
            let body = handed.as_in(&live).put_into(desired.clone());
            assert_eq!(body, json!({"spec": {"replicas": replicas, "image": "a"}}));
        }
    }
}
