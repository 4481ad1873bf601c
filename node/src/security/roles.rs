//! Which role may call which method.

use crate::model::Permission;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Admin,
    Client,
    Worker,
    Viewer,
    Node,
}

impl Role {
    pub(super) const ALL: [Self; 5] = [Self::Admin, Self::Client, Self::Worker, Self::Viewer, Self::Node];

    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Client => "client",
            Self::Worker => "worker",
            Self::Viewer => "viewer",
            Self::Node => "node",
        }
    }
}

impl Permission {
    /// Takes a gRPC path, and is checked before the body is read. A command's own policy is checked as well.
    /// A method that is not listed here is for admins alone.
    pub fn for_method(path: &str) -> Self {
        let (service, method) = path.rsplit_once('/').unwrap_or_default();
        match (service, method) {
            ("/tassel.v1.InstanceService", "Start" | "Send" | "Resume" | "Publish") => Self::Drive,
            ("/tassel.v1.InstanceService", "Cancel" | "RepairInstances") => Self::Cancel,
            (
                "/tassel.v1.InstanceService",
                "GetResult" | "GetInstance" | "GetHistory" | "ListInstances" | "CountInstances"
                | "SelectInstances",
            )
            | ("/tassel.v1.WorkflowService", "GetWorkflow" | "ListWorkflows")
            | ("/tassel.v1.ClusterService", "GetCluster" | "ListTaskQueues") => Self::Read,
            (
                "/tassel.v1.WorkerService",
                "Work" | "PollTasks" | "ReportResults" | "Heartbeat" | "HeartbeatSession",
            ) => Self::Work,
            ("/tassel.peer.v1.PeerService", "Exchange" | "Converse" | "Collect") => Self::Peer,
            ("/grpc.health.v1.Health", "Check" | "Watch") => Self::Public,
            (
                "/grpc.reflection.v1.ServerReflection" | "/grpc.reflection.v1alpha.ServerReflection",
                "ServerReflectionInfo",
            ) => Self::Known,
            _ => Self::Administer,
        }
    }

    pub fn list_roles(self) -> &'static [Role] {
        match self {
            Self::Public | Self::Known => &Role::ALL,
            Self::Read => &[Role::Admin, Role::Client, Role::Viewer],
            Self::Drive | Self::Cancel => &[Role::Admin, Role::Client],
            Self::Work => &[Role::Admin, Role::Worker],
            Self::Peer => &[Role::Admin, Role::Node],
            Self::Administer => &[Role::Admin],
        }
    }
}
