//! Who may send each command, and which memory budget it counts against.

use super::{Command, Operation};

pub struct Policy {
    pub admission: AdmissionClass,
    pub permission: Permission,
}

pub enum AdmissionClass {
    /// It is answered by the next commit.
    Working,
    /// It may wait for as long as its instance runs.
    Waiting,
    /// It finishes work that was already admitted. A worker's slots or a reconciler's concurrency bound it.
    Exempt,
}

/// What a method or command requires of its caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    /// No token.
    Public,
    /// Any token.
    Known,
    Read,
    Drive,
    Cancel,
    Work,
    Peer,
    Administer,
}

impl Command {
    /// The match has no wildcard, so a new command or operation does not compile without a policy.
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn get_policy(&self) -> Policy {
        use AdmissionClass::*;
        let (admission, permission) = match self {
            Self::Start { watch: Some(_), .. } | Self::Send { wait: true, .. } => {
                (Waiting, Permission::Drive)
            }
            Self::Start { .. } | Self::Send { .. } | Self::Resume { .. } | Self::Publish { .. } => {
                (Working, Permission::Drive)
            }
            Self::Watch(_) => (Waiting, Permission::Read),
            Self::Operate(Operation::Cancel) => (Working, Permission::Cancel),
            Self::Operate(
                Operation::Terminate
                | Operation::Pause
                | Operation::Unpause
                | Operation::Retry { .. }
                | Operation::Skip { .. }
                | Operation::Set { .. },
            )
            | Self::Delete => (Working, Permission::Administer),
            Self::FinishTask { .. } | Self::RenewLease { .. } => (Exempt, Permission::Work),
            Self::AssignLease { .. }
            | Self::ReleaseTask { .. }
            | Self::Deliver(_)
            | Self::Offer(_)
            | Self::MatchTopic => (Exempt, Permission::Peer),
        };
        Policy { admission, permission }
    }
}
