use crate::{
    cluster::{
        caches::Narrowing,
        seam::{Scope, View},
        selection::both,
    },
    decisions::status::StatusShape,
    model::{
        error::{Error, Result},
        kind::Kind,
        rule::Rule,
    },
    params::needs::Needs,
    reconcile::{
        pass::{Callback, Reconciler},
        settings::ControllerSettings,
    },
};

/// A [`Controller`](crate::Controller) without its type.
pub(crate) struct Spec {
    pub reconciler: Reconciler,
    pub settings: ControllerSettings,
    pub needs: Needs,
    pub returns_status: bool,
    pub writes_foreign_status: bool,
    pub concurrency: Option<usize>,
    pub is_dry_run_safe: bool,
    /// The selectors of `Watches`.
    pub label_selectors: Vec<(Kind, String)>,
    pub field_selectors: Vec<(Kind, String)>,
}

impl Spec {
    pub(super) fn new(kind: Kind, mut needs: Needs, reconcile: Callback) -> Self {
        needs.verbs_on_owner("", &["get", "list", "watch"], "The objects to reconcile");
        let events = Rule::new("events.k8s.io", "events", &["create"]).because("Events");
        // Events about a cluster-scoped object go to the `default` namespace.
        needs.rule(events.in_cluster_if(!kind.namespaced));
        Self {
            reconciler: Reconciler {
                reconcile,
                cleanup: None,
            },
            settings: ControllerSettings::new(kind),
            needs,
            returns_status: false,
            writes_foreign_status: false,
            concurrency: None,
            is_dry_run_safe: false,
            label_selectors: Vec::new(),
            field_selectors: Vec::new(),
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.settings.kind
    }

    pub fn rules(&self) -> Vec<Rule> {
        self.needs.rules(&self.settings.access)
    }

    pub fn narrowing(&self, view: &View) -> Narrowing {
        let joined = |selectors: &[(Kind, String)]| {
            let own = selectors
                .iter()
                .filter(|(selected, _)| is_watches(view, selected));
            own.fold(None, |all, (_, selector)| both(all, Some(selector.clone())))
        };
        Narrowing {
            limit: self.needs.limit_of(view, &self.settings.access),
            labels: joined(&self.label_selectors),
            fields: joined(&self.field_selectors),
        }
    }

    /// Settles what depends on the operator's other registrations. `own_status` is that of the
    /// kind's CRD, if the operator ships one.
    pub fn complete(&mut self, own_status: Option<StatusShape>) {
        self.settings.is_own_kind = own_status.is_some();
        self.settings.has_cleanup = self.reconciler.cleanup.is_some();
        self.settings.status = match own_status {
            Some(shape) => shape,
            None if self.writes_foreign_status => StatusShape::Foreign,
            None => StatusShape::Untouched,
        };
        if self.settings.status.is_written() {
            self.needs
                .verbs_on_owner("/status", &["patch"], "The status");
        }
        self.settings.views = self.needs.views();
        let views = &self.settings.views;
        let makes_jobs = |view: &View| view.scope.has_children() && view.kind.is("batch", "Job");
        if self.settings.is_own_kind && views.iter().any(makes_jobs) {
            self.needs
                .verbs_on_owner("", &["patch"], "The record of completed Jobs");
        }
        let managed = views.iter().filter(|view| view.scope == Scope::Managed);
        let limit_of = |view| self.needs.limit_of(view, &self.settings.access);
        self.settings.managed = managed
            .map(|view| (view.kind.clone(), limit_of(view)))
            .collect();
        self.settings.access.optional_kinds = self.needs.kinds(true).cloned().collect();
    }

    /// Finds settings that do not fit the parameters, once it is complete.
    pub fn check(&self) -> Result<()> {
        let fault = self.progress_fault().or_else(|| self.narrowing_fault());
        fault.map_or(Ok(()), |fault| {
            let kind = self.kind().name();
            Err(Error::terminal(format!("the {kind} controller {fault}")))
        })
    }

    /// For a kind whose CRD is this operator's, and has no status subresource.
    pub fn require_no_status(&self) -> Result<()> {
        let on_error = self.settings.status_on_error.as_ref();
        if !self.returns_status && on_error.is_ok_and(|status| status.is_null()) {
            return Ok(());
        }
        let kind = self.kind().name();
        Err(Error::terminal(format!(
            "the {kind} controller gives a status, but the CRD has no status subresource to store it in; \
             add `status = \"{kind}Status\"` to the type's `#[kube(..)]`, or return `()`"
        )))
    }

    fn progress_fault(&self) -> Option<String> {
        if let Some(other) = self.needs.progress.iter().find(|kind| *kind != self.kind()) {
            let name = other.name();
            let version = &other.resource.api_version;
            return Some(format!(
                "takes Progress<{name}> of {version}, which it does not reconcile; \
                 use EditsStatus for another object's status"
            ));
        }
        (!self.needs.progress.is_empty() && !self.settings.status.is_written()).then(|| {
            "takes Progress but writes no status; \
             register the kind with Operator::crd, or call Controller::write_status"
                .to_owned()
        })
    }

    fn narrowing_fault(&self) -> Option<String> {
        let settings = &self.settings;
        let cure = "add that parameter, or take the setting out";
        let mut selected = self.label_selectors.iter().chain(&self.field_selectors);
        if let Some((kind, _)) = selected
            .find(|(selected, _)| !settings.views.iter().any(|view| is_watches(view, selected)))
        {
            let name = kind.name();
            return Some(format!(
                "narrows Watches<{name}>, which it does not take; {cure}"
            ));
        }
        if let Some((kind, _)) = settings
            .retention
            .iter()
            .find(|(selected, _)| !settings.manages(|kind| *kind == *selected))
        {
            let name = kind.name();
            return Some(format!(
                "retains {name}, but takes no Manages<{name}>; {cure}"
            ));
        }
        let is_cached = |kind: &Kind| {
            let mut views = settings.views.iter();
            kind == self.kind()
                || views.any(|view| view.kind == *kind && view.scope != Scope::Followed)
        };
        let (kind, _) = settings
            .change_filters
            .iter()
            .find(|(selected, _)| !is_cached(selected))?;
        let name = kind.name();
        Some(format!(
            "filters the changes of {name}, but takes no Watches<{name}> or Owns<{name}>; {cure}"
        ))
    }
}

fn is_watches(view: &View, kind: &Kind) -> bool {
    view.kind == *kind && matches!(view.scope, Scope::All | Scope::Metadata)
}
