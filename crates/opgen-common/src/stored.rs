//! The labels and annotations that operators and their installs leave in users' clusters. Every later
//! release must go on reading them, so none may change.

/// The label of every object of an install. It holds the operator's name.
pub const OPERATOR_LABEL: &str = "opgen/operator";
/// The label by which an operator's webhooks on built-in kinds skip its own objects.
pub const OPERATOR_NAME: &str = "app.kubernetes.io/name";

/// The label of every child. It holds the operator's name, and the caches of children select on it.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The annotation that holds a hash of what was last applied to a child.
pub const APPLIED_HASH: &str = "opgen/applied-hash";
/// The annotation that is `true` on a child of `create_once`, and `false` on a Secret that was applied.
/// A Secret without it may hold a generated password.
pub const CREATED_ONCE: &str = "opgen/created-once";
/// The annotation of a Job of `run_once`. It holds the type of the condition, which all inputs share.
pub const RUN_ONCE: &str = "opgen/run-once";
/// The label of a child that is kept though the reconciler no longer asks for it.
pub const UNUSED: &str = "opgen/unused";
/// The annotation of a pod template that holds a hash of the ConfigMaps and Secrets that it uses.
pub const CONFIG_HASH: &str = "opgen/config-hash";

/// The annotation in which a child of `Manages` names its owner, in place of an owner reference.
pub const OWNER: &str = "opgen/owner";
/// The label by which the children of `Manages` are found. It holds their owner's uid.
pub const OWNER_UID: &str = "opgen/owner-uid";
/// The annotation of a child of `Manages` that has outlived its owner on purpose. It holds that owner's uid.
pub const RETAINED: &str = "opgen/retained";

/// The annotation of an owner that is being deleted with `--cascade=orphan`.
pub const CASCADE: &str = "opgen/cascade";
/// The annotation that holds the uid which an owner had before it was restored from a backup.
pub const FIRST_UID: &str = "opgen/first-uid";
/// The annotation in which an owner records the Jobs of `run_once` that have completed.
pub const COMPLETED_JOBS: &str = "opgen/completed-jobs";

/// The annotation of the webhooks' Secret that says when its certificate is to be replaced.
pub const RENEW_AFTER: &str = "opgen/renew-after";

/// The longest name of a workload. Its controller adds up to eleven characters, and the result must be a
/// label value.
pub const WORKLOAD_NAME_LIMIT: usize = 52;
