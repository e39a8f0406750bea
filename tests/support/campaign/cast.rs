//! Which of the annex operator's reconcilers a schedule is played against.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cast {
    /// Children with owner references.
    Ledger,
    /// The same children under `Manages`, and the writers of what is not a child.
    Journal,
}

impl Cast {
    pub(crate) fn kind(self) -> String {
        format!("{self:?}")
    }

    pub(crate) fn controller(self) -> String {
        self.kind().to_lowercase()
    }

    /// Those that faults are aimed at, the owner's twice as often.
    pub(crate) fn resources(self) -> &'static [&'static str] {
        match self {
            Self::Ledger => &[
                "ledgers",
                "ledgers",
                "configmaps",
                "secrets",
                "entries",
                "leases",
            ],
            Self::Journal => &[
                "journals",
                "journals",
                "configmaps",
                "secrets",
                "entries",
                "leases",
                "deployments",
                "pods",
            ],
        }
    }
}
