//! The steps that histories are made of, and how likely each is.

use proptest::prelude::*;
use proptest::sample::select;

use super::guardrails::Guardrail;
use crate::api::{ApprovalPolicy, DriftPolicy};
use crate::controller::configuration::slots::SlotGrant;

#[derive(Clone, Debug)]
pub enum Step {
    User(User),
    OutsideEvent(OutsideEvent),
    Disaster(Disaster),
    /// The controller reads now, for the next reconcile to act on.
    Observe,
    /// A write of the ledger that the crash cuts off may still land later.
    Reconcile {
        crash_after: usize,
    },
    LandLateWrite,
    /// Each pod takes its next step.
    Progress,
    /// The controller and the runner take turns undisturbed, this many times.
    Work(u8),
    Wait {
        seconds: u16,
    },
}

impl Step {
    pub const RECONCILE: Self = Self::Reconcile { crash_after: usize::MAX };
}

#[derive(Clone, Debug)]
pub enum User {
    /// Creates the Configuration if there is none.
    Edit {
        value: u8,
    },
    MoveState {
        suffix: u8,
    },
    UseExternalBackend,
    UseGit(bool),
    UseProvider(bool),
    UseDependency(bool),
    /// Polls the repository, which the dependency follows too.
    Follow(bool),
    /// An input that shows in no plan.
    SetEnv(u8),
    SetRegion(u8),
    RequireApproval(ApprovalPolicy),
    /// Approves the plan that status shows.
    Approve,
    /// Reviews the plan that status shows, with an Approval.
    Review {
        reject: bool,
    },
    /// An Approval by one of several people, of whichever plan has an id.
    Vouch {
        by: u8,
        emergency: bool,
    },
    /// Cancels the run that status shows.
    Cancel,
    RequestTargetedRun,
    RequestTask,
    /// Previews the current spec, or the spec with another value.
    Preview {
        is_diff: bool,
    },
    DeletePreviews,
    SetChecks(Option<DriftPolicy>),
    Suspend(bool),
    Protect(bool),
    /// Makes the spec invalid, or valid again.
    Mistype(bool),
    RequestRun {
        replace: bool,
    },
    Delete {
        keep: bool,
    },
    WipeStatus,
    DeleteConnection,
    DeleteJobs,
}

#[derive(Clone, Debug)]
pub enum OutsideEvent {
    SetTurn(SlotGrant),
    SetProvider(ProviderState),
    SetDependency(DependencyState),
    SetDependant(bool),
    SetGuardrail(Option<Guardrail>),
    SetTrouble(Option<Fault>),
    /// Someone runs the engine by hand, and holds the lock.
    SetForeignLock(bool),
    Drift,
    PushCommit,
    Poll,
    /// The dependency sees the newest commit, and either applies the commit or is unaffected.
    AdvanceDependency,
    /// For [`Disaster::RollBack`].
    SnapshotSecrets,
    KillPod,
    UpgradeController,
}

#[derive(Clone, Debug)]
pub enum Disaster {
    LoseState,
    ReplaceState,
    LoseLedger,
    LoseKeptOutputs,
    /// The Secrets in the controller's namespace are put back as they were, and nothing else is.
    RollBack,
    KillPodWithUnsavedState,
    /// Another Configuration has claimed the external state, or no longer does.
    SetRival(bool),
    OccupyConnection,
    DeleteNamespace,
    DeleteCrd,
    ForceDelete,
    RemoveFinalizer,
    AbandonState,
    /// The Configuration comes from kubevela/terraform-controller, if there is none yet.
    Inherit {
        has_state: bool,
        is_job_running: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProviderState {
    Ready { token: u8 },
    Missing,
    Withheld,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DependencyState {
    Ready { output: u8 },
    Failing,
    Missing,
}

/// A failure that lasts until a step clears it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    PlanFails,
    ApplyFails,
    /// The apply changes the resource and its output, and then fails.
    ApplyFailsHalfway,
    ImageIsMissing,
    PodsAreRefused,
    JobsAreRefused,
    SecretQuotaIsFull,
    NodeIsUnreachable,
}

pub fn history() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec(step(), 0..200)
}

pub fn history_with_disasters() -> impl Strategy<Value = Vec<Step>> {
    let inherit = any::<(bool, bool)>()
        .prop_map(|(has_state, is_job_running)| Disaster::Inherit { has_state, is_job_running });
    let steps = prop_oneof![30 => step(), 1 => disaster().prop_map(Step::Disaster)];
    (prop::option::weighted(0.3, inherit), prop::collection::vec(steps, 0..200))
        .prop_map(|(first, rest)| first.map(Step::Disaster).into_iter().chain(rest).collect())
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        14 => user().prop_map(Step::User),
        9 => surroundings().prop_map(Step::OutsideEvent),
        3 => Just(Step::Observe),
        8 => Just(Step::RECONCILE),
        8 => (0..8_usize).prop_map(|crash_after| Step::Reconcile { crash_after }),
        2 => Just(Step::LandLateWrite),
        18 => Just(Step::Progress),
        5 => (1..6_u8).prop_map(Step::Work),
        4 => (1..1000_u16).prop_map(|seconds| Step::Wait { seconds }),
    ]
}

fn user() -> impl Strategy<Value = User> {
    let rarely = || prop::bool::weighted(0.25);
    prop_oneof![
            10 => (0..3_u8).prop_map(|value| User::Edit { value }),
            2 => (0..3_u8).prop_map(|suffix| User::MoveState { suffix }),
            1 => Just(User::UseExternalBackend),
            1 => prop::bool::weighted(0.8).prop_map(User::UseGit),
            2 => any::<bool>().prop_map(User::UseProvider),
            2 => any::<bool>().prop_map(User::UseDependency),
    2 => prop::bool::weighted(0.8).prop_map(User::Follow),
    2 => (0..2_u8).prop_map(User::SetEnv),
    1 => (0..2_u8).prop_map(User::SetRegion),
            3 => select(&[ApprovalPolicy::Never, ApprovalPolicy::Destructive, ApprovalPolicy::Always]).prop_map(User::RequireApproval),
            2 => Just(User::Approve),
            3 => rarely().prop_map(|reject| User::Review { reject }),
            3 => (0..2_u8, rarely()).prop_map(|(by, emergency)| User::Vouch { by, emergency }),
            3 => Just(User::Cancel),
            1 => Just(User::RequestTargetedRun),
            1 => Just(User::RequestTask),
            2 => any::<bool>().prop_map(|is_diff| User::Preview { is_diff }),
            1 => Just(User::DeletePreviews),
            4 => prop::option::weighted(0.8, select(&[DriftPolicy::Report, DriftPolicy::Correct])).prop_map(User::SetChecks),
            2 => rarely().prop_map(User::Suspend),
            1 => rarely().prop_map(User::Protect),
            2 => prop::bool::weighted(0.1).prop_map(User::Mistype),
            2 => any::<bool>().prop_map(|replace| User::RequestRun { replace }),
            2 => rarely().prop_map(|keep| User::Delete { keep }),
            1 => Just(User::WipeStatus),
            1 => Just(User::DeleteConnection),
            2 => Just(User::DeleteJobs),
        ]
}

fn surroundings() -> impl Strategy<Value = OutsideEvent> {
    use Fault::*;
    use Guardrail::*;
    let provider = prop_oneof![
        4 => (0..2_u8).prop_map(|token| ProviderState::Ready { token }),
        1 => select(&[ProviderState::Missing, ProviderState::Withheld]),
    ];
    let dependency = prop_oneof![
        3 => (0..2_u8).prop_map(|output| DependencyState::Ready { output }),
        1 => select(&[DependencyState::Failing, DependencyState::Missing]),
    ];
    let trouble = select(&[
        PlanFails,
        ApplyFails,
        ApplyFailsHalfway,
        ImageIsMissing,
        PodsAreRefused,
        JobsAreRefused,
        SecretQuotaIsFull,
        NodeIsUnreachable,
    ]);
    prop_oneof![
            3 => select(&[SlotGrant::Granted, SlotGrant::Granted, SlotGrant::Granted, SlotGrant::Granted, SlotGrant::NotGranted, SlotGrant::Preempted]).prop_map(OutsideEvent::SetTurn),
            2 => provider.prop_map(OutsideEvent::SetProvider),
            2 => dependency.prop_map(OutsideEvent::SetDependency),
            1 => prop::bool::weighted(0.3).prop_map(OutsideEvent::SetDependant),
            5 => prop::option::weighted(0.5, trouble).prop_map(OutsideEvent::SetTrouble),
            2 => prop::bool::weighted(0.2).prop_map(OutsideEvent::SetForeignLock),
            3 => prop::option::weighted(0.6, select(&[DenyDeletions, TwoApprovers, Window, Window, Broken])).prop_map(OutsideEvent::SetGuardrail),
            2 => Just(OutsideEvent::Drift),
            3 => Just(OutsideEvent::PushCommit),
    2 => Just(OutsideEvent::Poll),
    2 => Just(OutsideEvent::AdvanceDependency),
    2 => Just(OutsideEvent::SnapshotSecrets),
            2 => Just(OutsideEvent::KillPod),
            1 => Just(OutsideEvent::UpgradeController),
        ]
}

fn disaster() -> impl Strategy<Value = Disaster> {
    use Disaster::*;
    select(&[
        LoseState,
        ReplaceState,
        LoseLedger,
        LoseKeptOutputs,
        RollBack,
        RollBack,
        RollBack,
        KillPodWithUnsavedState,
        KillPodWithUnsavedState,
        SetRival(true),
        SetRival(false),
        OccupyConnection,
        DeleteNamespace,
        DeleteCrd,
        ForceDelete,
        RemoveFinalizer,
        AbandonState,
        AbandonState,
    ])
}
