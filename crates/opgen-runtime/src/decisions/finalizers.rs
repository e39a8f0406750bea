//! Which of an object's finalizers are this controller's. Their names are stored in users' clusters.
//!
//! | Controller | For its cleanup | For `Manages` |
//! |---|---|---|
//! | Of the operator's own kind | `<plural>.<group>/cleanup` | `managed.opgen/<operator>` |
//! | Of another kind | `cleanup.opgen/<operator>` | The same |
//! | With `only` | `cleanup.opgen/<operator>-<install>` | `managed.opgen/<operator>-<install>` |
//!
//! An object may hold a name from another row, which an earlier release stored. That one is honoured and
//! then released, unless it may be another operator's or another install's.

use crate::model::{
    kind::Kind,
    names::label_value,
    object::{AddedBy, Object},
};

/// What decides the names.
pub(crate) struct Holder<'a> {
    pub kind: &'a Kind,
    pub is_own_kind: bool,
    pub operator: &'a str,
    pub install: &'a str,
    /// Whether `only` may share the objects between installs.
    pub is_divided: bool,
    pub has_cleanup: bool,
    /// What the author gave to `Controller::finalizer`.
    pub chosen: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Cleanup,
    Managed,
}

/// A finalizer that is this controller's to release.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Held {
    pub name: String,
    pub purpose: Purpose,
    /// Whether another install of this operator would take it for its own too.
    pub is_shared_by_installs: bool,
}

impl Holder<'_> {
    pub fn name(&self, purpose: Purpose) -> String {
        match (purpose, self.chosen) {
            (Purpose::Cleanup, Some(chosen)) => chosen.to_owned(),
            (Purpose::Cleanup, None) if self.is_own_kind && !self.is_divided => self.of_kind(),
            _ => self.distinct_name(purpose),
        }
    }

    /// Nobody else uses it, so it is also the key of the annotation in which the owner records
    /// what a later release must know: the name that the author chose, or the managed kinds.
    pub fn distinct_name(&self, purpose: Purpose) -> String {
        if self.is_divided {
            self.of_install(purpose)
        } else {
            self.of_operator(purpose)
        }
    }

    /// Those of `finalizers` that are ours. `recorded` is a name that the author once chose.
    pub fn held(&self, object: &Object, finalizers: &[&str], recorded: Option<&str>) -> Vec<Held> {
        let mut held: Vec<Held> = Vec::new();
        let mut consider = |name: String, purpose, is_shared_by_installs| {
            if finalizers.contains(&&*name) && !held.iter().any(|known| known.name == name) {
                held.push(Held {
                    name,
                    purpose,
                    is_shared_by_installs,
                });
            }
        };
        if self.has_cleanup {
            consider(self.name(Purpose::Cleanup), Purpose::Cleanup, false);
        }
        if let Some(chosen) = recorded.or(self.chosen) {
            consider(chosen.to_owned(), Purpose::Cleanup, false);
        }
        for purpose in [Purpose::Cleanup, Purpose::Managed] {
            consider(self.of_install(purpose), purpose, false);
            consider(self.of_operator(purpose), purpose, self.is_divided);
        }
        // It was exchanged when the distinct one was added, so now it can only be somebody else's.
        let has_distinct = [
            self.of_install(Purpose::Cleanup),
            self.of_operator(Purpose::Cleanup),
        ]
        .iter()
        .any(|name| finalizers.contains(&&**name));
        let of_kind = self.of_kind();
        let is_ours = match object.finalizer_added_by(&of_kind) {
            _ if has_distinct => false,
            AddedBy::ThisOperator => true,
            AddedBy::AnotherController => false,
            AddedBy::Unknown => self.is_own_kind || self.has_cleanup && self.chosen.is_none(),
        };
        if is_ours {
            consider(of_kind, Purpose::Cleanup, self.is_divided);
        }
        held
    }

    /// Releases 0.1.0 and 0.2.0 gave this name to every cleanup of the kind, whoever's it was.
    fn of_kind(&self) -> String {
        format!("{}/cleanup", self.kind.qualified_plural())
    }

    fn of_operator(&self, purpose: Purpose) -> String {
        format!("{}/{}", purpose.prefix(), self.operator)
    }

    fn of_install(&self, purpose: Purpose) -> String {
        let name = label_value(&format!("{}-{}", self.operator, self.install));
        format!("{}/{name}", purpose.prefix())
    }
}

impl Purpose {
    fn prefix(self) -> &'static str {
        match self {
            Self::Cleanup => "cleanup.opgen",
            Self::Managed => "managed.opgen",
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::networking::v1::Ingress;
    use serde_json::{Value, json};

    use super::{Purpose::*, *};
    use crate::tests::{OPERATOR, named};

    const OF_KIND: &str = "ingresses.networking.k8s.io/cleanup";

    fn holder(kind: &Kind) -> Holder<'_> {
        Holder {
            kind,
            is_own_kind: false,
            operator: OPERATOR,
            install: "0a1b2c3d",
            is_divided: false,
            has_cleanup: true,
            chosen: None,
        }
    }

    #[test]
    fn the_names_never_change() {
        let kind = Kind::of::<Ingress>();
        for (is_own_kind, is_divided, chosen, cleanup, managed) in [
            (true, false, None, OF_KIND, "managed.opgen/shop"),
            (
                false,
                false,
                None,
                "cleanup.opgen/shop",
                "managed.opgen/shop",
            ),
            (
                true,
                true,
                None,
                "cleanup.opgen/shop-0a1b2c3d",
                "managed.opgen/shop-0a1b2c3d",
            ),
            (false, false, Some("a.io/b"), "a.io/b", "managed.opgen/shop"),
        ] {
            let holder = Holder {
                is_own_kind,
                is_divided,
                chosen,
                ..holder(&kind)
            };
            assert_eq!(
                [holder.name(Cleanup), holder.name(Managed)],
                [cleanup, managed]
            );
        }
    }

    #[test]
    fn the_name_that_all_once_shared_is_ours_unless_another_controller_added_it() {
        let kind = Kind::of::<Ingress>();
        let finalizer = json!({"f:finalizers": {format!("v:\"{OF_KIND}\""): {}}});
        let added = json!({"f:metadata": finalizer});
        let restored = json!({"f:metadata": finalizer, "f:spec": {}});
        let holds = |holder: &Holder, manager: &str, fields: &Value, finalizers: &[&str]| {
            let entry = json!({"manager": manager, "operation": "Update", "fieldsV1": fields});
            let object = named(
                "a",
                json!({"finalizers": finalizers, "managedFields": [entry]}),
            );
            let held = holder.held(&object, finalizers, None);
            held.iter().any(|held| held.name == OF_KIND)
        };
        let cleaning = holder(&kind);
        let idle = Holder {
            has_cleanup: false,
            ..holder(&kind)
        };
        for (holder, manager, fields, expected) in [
            (&cleaning, OPERATOR, &added, true),
            (&cleaning, "other-operator", &added, false),
            (&cleaning, "kubectl-patch", &added, true),
            (&cleaning, "velero", &restored, true),
            (&idle, OPERATOR, &added, true),
            (&idle, "velero", &restored, false),
        ] {
            assert_eq!(
                holds(holder, manager, fields, &[OF_KIND]),
                expected,
                "{manager}"
            );
        }
        assert!(!holds(
            &cleaning,
            "velero",
            &restored,
            &[OF_KIND, "cleanup.opgen/shop"]
        ));
    }

    #[test]
    fn another_installs_and_another_operators_names_are_never_ours() {
        let kind = Kind::of::<Ingress>();
        let divided = Holder {
            is_divided: true,
            ..holder(&kind)
        };
        let theirs = [
            "cleanup.opgen/shop-ffffffff",
            "managed.opgen/shop-ffffffff",
            "cleanup.opgen/other",
        ];
        assert_eq!(divided.held(&named("a", json!({})), &theirs, None), []);
    }
}
