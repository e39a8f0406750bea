use std::fmt::Display;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::findings::{Change, Findings};
use crate::{
    error::{Error, Result},
    kind::{Kind, KubeObject},
};

pub(super) type Convert = fn(&Value) -> Result<Value>;
/// From an object to the object as its type reads it, before and after defaulting.
pub(super) type Defaulter = Box<dyn Fn(&Value) -> Result<(Value, Value)> + Send + Sync>;
/// From the old and the new object.
pub(super) type Validator = Box<dyn Fn(&Value, &Value) -> Result<Findings> + Send + Sync>;

/// A function that the API server calls. Registering it gives both its route and its configuration.
///
/// The functions are not async and should not block: a request waits for them.
///
/// ```
/// use k8s_openapi::api::core::v1::Pod;
/// use opgen_runtime::{Operator, Webhook};
///
/// fn set_defaults(pod: &mut Pod) {}
///
/// # fn compiles() {
/// let operator = Operator::new("injector").webhook(Webhook::defaulting(set_defaults).fail_open());
/// # }
/// ```
///
/// # Guarantees
///
/// Every replica serves webhooks, leader or not. A panic refuses that request and no other.
#[must_use]
pub struct Webhook {
    pub(super) kind: Kind,
    pub(super) action: Action,
    fails_open: bool,
}

pub(super) enum Action {
    Default(Defaulter),
    Validate(Validator),
    Convert {
        hub: Kind,
        to_hub: Convert,
        from_hub: Convert,
    },
}

impl Webhook {
    /// Calls `set_defaults` on every create and update of a `K`, and sends the API server what it
    /// changed. Fields that `K` does not know are left as they are.
    ///
    /// ```
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec { replicas: Option<i32> }
    /// let webhook = opgen_runtime::Webhook::defaulting(|app: &mut App| {
    ///     app.spec.replicas.get_or_insert(2);
    /// });
    /// ```
    ///
    /// # Caveats
    ///
    /// It also runs on objects that it has defaulted before, so it must not add the same thing twice.
    pub fn defaulting<K: KubeObject>(set_defaults: fn(&mut K)) -> Self {
        Self::new::<K>(Action::Default(Box::new(move |object| {
            let mut object = K::deserialize(object)?;
            let before = serde_json::to_value(&object)?;
            set_defaults(&mut object);
            Ok((before, serde_json::to_value(object)?))
        })))
    }

    /// Calls `validate` on every create, update and delete of a `K`, and refuses the request if it
    /// finds an error.
    ///
    /// A stored object that does not fit `K` can always be deleted, and mending it counts as
    /// creating it.
    ///
    /// ```
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "Disk", namespaced, schema = "disabled")]
    /// # pub struct DiskSpec { gigabytes: u32 }
    /// use opgen_runtime::{Change, Findings, Webhook};
    ///
    /// fn validate(change: &Change<Disk>) -> Findings {
    ///     let mut findings = Findings::default();
    ///     if let Change::Update { old, new } = change
    ///         && new.spec.gigabytes < old.spec.gigabytes
    ///     {
    ///         findings.error("spec.gigabytes", "a disk cannot shrink");
    ///     }
    ///     findings
    /// }
    ///
    /// let webhook = Webhook::validation(validate);
    /// ```
    ///
    /// # Caveats
    ///
    /// Removing a finalizer is an update too: refusing every update of an invalid object also blocks its
    /// deletion. A write to a subresource, such as `kubectl scale`, is not reviewed.
    pub fn validation<K: KubeObject>(validate: fn(&Change<K>) -> Findings) -> Self {
        Self::new::<K>(Action::Validate(Box::new(move |old, new| {
            let old = Some(old).filter(|old| !old.is_null());
            let old = old.and_then(|old| K::deserialize(old).ok());
            Ok(match (old, Option::<K>::deserialize(new)?) {
                (None, Some(new)) => validate(&Change::Create(new)),
                (Some(old), Some(new)) => validate(&Change::Update { old, new }),
                (Some(old), None) => validate(&Change::Delete(old)),
                (None, None) => Findings::default(),
            })
        })))
    }

    /// Converts between two versions of a kind with their `From` or `TryFrom` impls. All spokes of
    /// a kind must have the same hub, through which they reach each other.
    ///
    /// ```
    /// # mod v1 {
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec { pub size: i32 }
    /// # }
    /// # mod v2 {
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v2", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec { pub replicas: i32 }
    /// # }
    /// impl From<v1::App> for v2::App {
    ///     fn from(app: v1::App) -> Self {
    ///         let spec = v2::AppSpec { replicas: app.spec.size };
    ///         Self { metadata: app.metadata, spec }
    ///     }
    /// }
    ///
    /// impl From<v2::App> for v1::App {
    ///     fn from(app: v2::App) -> Self {
    ///         let spec = v1::AppSpec { size: app.spec.replicas };
    ///         Self { metadata: app.metadata, spec }
    ///     }
    /// }
    ///
    /// let webhook = opgen_runtime::Webhook::conversion::<v1::App, v2::App>();
    /// ```
    ///
    /// # Caveats
    ///
    /// What a conversion drops is lost when the object is next written. One object that does not convert
    /// fails every list that holds it.
    pub fn conversion<Spoke, Hub>() -> Self
    where
        Spoke: KubeObject + TryFrom<Hub, Error: Display>,
        Hub: KubeObject + TryFrom<Spoke, Error: Display>,
    {
        fn convert<A: KubeObject, B: KubeObject + TryFrom<A, Error: Display>>(
            object: &Value,
        ) -> Result<Value> {
            let converted = B::try_from(A::deserialize(object)?).map_err(Error::terminal)?;
            Ok(serde_json::to_value(converted)?)
        }
        Self::new::<Spoke>(Action::Convert {
            hub: Kind::of::<Hub>(),
            to_hub: convert::<Spoke, Hub>,
            from_hub: convert::<Hub, Spoke>,
        })
    }

    /// Lets requests through while the operator cannot be reached. Otherwise they fail. It has no
    /// effect on a conversion.
    pub fn fail_open(mut self) -> Self {
        self.fails_open = true;
        self
    }

    fn new<K: KubeObject>(action: Action) -> Self {
        Self {
            kind: Kind::of::<K>(),
            action,
            fails_open: false,
        }
    }

    pub(super) fn path(&self) -> String {
        let verb = match self.action {
            Action::Default(_) => "mutate",
            Action::Validate(_) => "validate",
            Action::Convert { .. } => return "/convert".to_owned(),
        };
        let (group, kind) = (self.kind.group(), self.kind.name().to_lowercase());
        let (group, version) = (group.replace('.', "-"), &self.kind.resource.version);
        format!("/{verb}-{group}-{version}-{kind}")
    }

    pub(crate) fn describe(&self) -> Value {
        let (type_, hub) = match &self.action {
            Action::Default(_) => ("defaulting", None),
            Action::Validate(_) => ("validation", None),
            Action::Convert { hub, .. } => ("conversion", Some(&hub.resource.version)),
        };
        json!({
            "type": type_,
            "group": self.kind.group(),
            "version": self.kind.resource.version,
            "kind": self.kind.name(),
            "plural": self.kind.resource.plural,
            "path": self.path(),
            "failOpen": self.fails_open,
            "hub": hub,
        })
    }
}

/// Finds the mistakes in registering webhooks that the compiler cannot.
pub(crate) fn check(webhooks: &[Webhook]) -> Result<()> {
    for (index, webhook) in webhooks.iter().enumerate() {
        let (kind, name) = (&webhook.kind, webhook.kind.name());
        if let Action::Convert { hub, .. } = &webhook.action
            && (!hub.is(kind.group(), name) || hub == kind)
        {
            let message = format!("a conversion of {name} must be between two of its versions");
            return Err(Error::terminal(message));
        }
        let clashes = |other: &Webhook| match (&webhook.action, &other.action) {
            (Action::Convert { hub, .. }, Action::Convert { hub: others, .. }) => {
                other.kind.is(kind.group(), name) && (hub != others || other.kind == *kind)
            }
            _ => webhook.path() == other.path(),
        };
        if webhooks[..index].iter().any(clashes) {
            return Err(Error::terminal(format!(
                "{name} has two webhooks of one sort, or conversions with two hubs; keep one"
            )));
        }
    }
    Ok(())
}

/// Turns a value into another type with the same JSON, as two versions' copies of a struct are.
/// Fields that the target lacks are dropped.
///
/// ```
/// #[derive(serde::Serialize)]
/// struct OldPort {
///     number: u16,
///     name: String,
/// }
///
/// #[derive(serde::Deserialize)]
/// struct NewPort {
///     number: u16,
/// }
///
/// let port: NewPort = opgen_runtime::recast(OldPort { number: 80, name: "web".to_owned() })?;
/// assert_eq!(port.number, 80);
/// # Ok::<(), opgen_runtime::Error>(())
/// ```
pub fn recast<To: DeserializeOwned>(from: impl Serialize) -> Result<To> {
    Ok(serde_json::from_value(serde_json::to_value(from)?)?)
}
