//! The kinds of object that the controller watches.

use super::source::FluxKind;

/// Checkpoints store each variant's position, so a new one goes at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceKind {
    Secret,
    ConfigMap,
    Configuration,
    Provider,
    Lease,
    Job,
    Namespace,
    Crd,
    Approval,
    Preview,
    Notifier,
    GitRepository,
    OciRepository,
    Bucket,
    Policy,
    Pod,
    Event,
    Set,
    /// A Configuration, as its set sees it.
    Member,
}

/// Which changes to an object make its readers reconcile again. Creation and deletion always do.
pub enum RelevantChanges {
    Spec,
    Labels,
    All,
}

impl ResourceKind {
    pub fn relevant_changes(self) -> RelevantChanges {
        match self {
            Self::Provider | Self::Notifier => RelevantChanges::Spec,
            Self::Namespace => RelevantChanges::Labels,
            _ => RelevantChanges::All,
        }
    }
}

impl From<FluxKind> for ResourceKind {
    fn from(kind: FluxKind) -> Self {
        match kind {
            FluxKind::GitRepository => Self::GitRepository,
            FluxKind::OciRepository => Self::OciRepository,
            FluxKind::Bucket => Self::Bucket,
        }
    }
}
