use std::{fmt::Display, future::ready, time::Duration};

use kube::core::Selector;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    findings::{Change, Findings},
    function::{self, Defaulter, Validator, WebhookFunction, WebhookParams},
    request::Operation,
    scale,
};
use crate::{
    model::{
        error::{Error, Result},
        kind::{Kind, KubeObject},
        limit::Limit,
    },
    params::{KindParam, needs::Needs},
    reconcile::access::Access,
};

pub(super) type Convert = fn(&Value) -> Result<Value>;

/// A function that the API server calls. Registering it gives both its route and its configuration.
///
/// A request waits for it, so it should be quick, and it must change nothing: the request may be a dry
/// run, or fail later.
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
    pub(super) fails_open: bool,
    /// `None` for all that its sort can have.
    pub(super) operations: Option<Vec<Operation>>,
    pub(super) selector: Selector,
    pub(super) timeout: Option<Duration>,
    /// Where the kind keeps its replicas, if changes of its scale are reviewed.
    pub(super) scale_field: Option<String>,
    pub(crate) needs: Needs,
    pub(crate) access: Access,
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
    /// # Limits of Kubernetes
    ///
    /// It also runs on objects that it has defaulted before, so it must not add the same thing twice.
    pub fn defaulting<K: KubeObject>(set_defaults: fn(&mut K)) -> Self {
        Self::async_defaulting::<K, (), _>(move |mut object: K| {
            set_defaults(&mut object);
            ready(Ok(object))
        })
    }

    /// The same for an `async fn(K, ...) -> Result<K>`, which can take [`WebhookParam`](crate::WebhookParam)s
    /// as [`async_validation`](Self::async_validation) describes.
    pub fn async_defaulting<K: KubeObject, Params: WebhookParams, F>(set_defaults: F) -> Self
    where
        F: WebhookFunction<K, Params, Work: Future<Output = Result<K>>>,
    {
        Self::new::<K, Params>(Action::Default(function::defaulter(set_defaults)))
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
    /// # Limits of Kubernetes
    ///
    /// Removing a finalizer is an update too: refusing every update of an invalid object also blocks its
    /// deletion. `kubectl scale` is reviewed only [`with_scale`](Self::with_scale).
    pub fn validation<K: KubeObject>(validate: fn(&Change<K>) -> Findings) -> Self {
        Self::async_validation::<K, (), _>(move |change: Change<K>| ready(Ok(validate(&change))))
    }

    /// The same for an async function, which can take [`WebhookParam`](crate::WebhookParam)s. They give
    /// the role its rules, and look in the namespace of the request.
    ///
    /// ```
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "Disk", namespaced, schema = "disabled")]
    /// # pub struct DiskSpec { class: String }
    /// use k8s_openapi::api::storage::v1::StorageClass;
    /// use opgen_runtime::{Change, Findings, Operation, Reads, Result, Webhook};
    ///
    /// async fn validate(change: Change<Disk>, classes: Reads<StorageClass>) -> Result<Findings> {
    ///     let mut findings = Findings::default();
    ///     if let Change::Create(disk) = change
    ///         && classes.get(&disk.spec.class).await?.is_none()
    ///     {
    ///         findings.error("spec.class", "there is no such StorageClass");
    ///     }
    ///     Ok(findings)
    /// }
    ///
    /// let webhook = Webhook::async_validation(validate).on([Operation::Create]);
    /// ```
    ///
    /// # Guarantees
    ///
    /// A terminal error refuses the request. Any other error, and running out of time, counts as the webhook
    /// being down: see [`fail_open`](Self::fail_open). The values of Secrets that it read are blanked out of
    /// its messages. While it reviews a dry run, what it writes through `kube::Client` is a dry run too.
    ///
    /// # Limits of Kubernetes
    ///
    /// What it read can change before the object is stored, and `Watches` can lag, so the reconciler must
    /// still cope. It waits for the caches and start-up functions that it takes.
    pub fn async_validation<K: KubeObject, Params: WebhookParams, F>(validate: F) -> Self
    where
        F: WebhookFunction<Change<K>, Params, Work: Future<Output = Result<Findings>>>,
    {
        Self::new::<K, Params>(Action::Validate(function::validator(validate)))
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
    /// # Limits of Kubernetes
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
        Self::new::<Spoke, ()>(Action::Convert {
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

    /// Reviews only these operations. One that is not reviewed does not need the operator to be up.
    pub fn on(mut self, operations: impl IntoIterator<Item = Operation>) -> Self {
        let mut operations = Vec::from_iter(operations);
        operations.sort();
        operations.dedup();
        self.operations = Some(operations);
        self
    }

    /// Reviews only objects whose labels match, before or after the change. Whoever writes an object can
    /// choose its labels.
    pub fn object_selector(mut self, selector: Selector) -> Self {
        self.selector = selector;
        self
    }

    /// How long the API server waits for it: whole seconds from 1 to 30, and by default 10.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Also gives a validator each write to the scale subresource, such as `kubectl scale` or an
    /// autoscaler's, as an update of the object. That grants `get` on the kind.
    ///
    /// For a kind of this operator it follows the CRD, and does nothing while that has no such subresource.
    /// Any other kind must keep its replicas in `.spec.replicas`.
    pub fn with_scale(self) -> Self {
        self.with_scale_at(scale::USUAL_FIELD)
    }

    /// The same for another operator's kind whose `specReplicasPath` is `field`.
    pub fn with_scale_at(mut self, field: &str) -> Self {
        self.scale_field = Some(field.to_owned());
        self
    }

    /// As [`Controller::limit`](crate::Controller::limit).
    pub fn limit<P: KindParam>(mut self, limit: Limit) -> Self {
        self.access.limits.push((P::param_type(), limit));
        self
    }

    fn new<K: KubeObject, Params: WebhookParams>(action: Action) -> Self {
        let mut needs = Needs::default();
        Params::declare(&mut needs);
        Self {
            kind: Kind::of::<K>(),
            action,
            fails_open: false,
            operations: None,
            selector: Selector::default(),
            timeout: None,
            scale_field: None,
            needs,
            access: Access::default(),
        }
    }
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
