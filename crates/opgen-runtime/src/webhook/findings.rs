use std::fmt::Display;

/// The request that a validator judges.
#[derive(Debug)]
pub enum Change<K> {
    /// The object is about to be created.
    Create(K),
    /// The object is about to be changed, which includes its labels and finalizers.
    Update {
        /// As it is stored.
        old: K,
        /// As it would be.
        new: K,
    },
    /// The object is about to be deleted.
    Delete(K),
}

/// What a validator found. The default, nothing, allows the request.
///
/// ```
/// let mut findings = opgen_runtime::Findings::default();
/// findings.warn("spec.size is deprecated");
/// assert!(findings.allows());
/// findings.error("spec.replicas", "must be odd");
/// assert!(!findings.allows());
/// ```
#[derive(Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Findings {
    pub(super) errors: Vec<(String, String)>,
    pub(super) warnings: Vec<String>,
}

impl Findings {
    /// Refuses the request because of `field`, a path such as `spec.ports[0].name`.
    pub fn error(&mut self, field: impl Display, why: impl Display) {
        self.errors.push((field.to_string(), why.to_string()));
    }

    /// Shows `text` to whoever sent the request, without refusing it.
    pub fn warn(&mut self, text: impl Display) {
        self.warnings.push(text.to_string());
    }

    /// Whether the request is allowed.
    pub fn allows(&self) -> bool {
        self.errors.is_empty()
    }
}
