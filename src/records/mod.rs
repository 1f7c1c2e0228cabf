//! Plain data that YARN's calls carry: ids, sizes, asks, containers, submissions and reports.
//!
//! With the feature `serde`, all of it can be serialised.
//!
//! ```
//! use worsted::records::{Launch, Resource, ResourceRequest, Submission};
//!
//! let job = Submission::new("etl").queue("prod").master(Resource::new(1024, 1)).launch(Launch::command("./am"));
//! let ask = ResourceRequest::new(Resource::new(4096, 2).with("gpu", 1), 10).priority(5);
//! assert_eq!(ask.resource.to_string(), "memory-mb=4096,vcores=2,gpu=1");
//! ```

mod ask;
mod container;
mod filter;
mod ids;
mod launch;
mod lifecycle;
mod placement;
mod report;
mod reservation;
mod resource;
mod states;
mod submission;
mod text;
mod time;
mod tokens;
mod units;
mod update;

pub use ask::{Place, ResourceRequest};
pub use container::{Container, ContainerState, ContainerStatus, ExecutionType, ExitStatus};
pub use filter::ApplicationFilter;
pub use ids::{ApplicationId, AttemptId, ContainerId, NodeId, ParseIdError, ReservationId};
pub use launch::{AccessLists, Launch, LocalResource, LocalResourceKind, RetryOn, RetryPolicy, Visibility};
pub use lifecycle::{Lifecycle, Move, Transition, Trigger};
pub use placement::{
    Constraint, ConstraintTooLarge, Namespace, ParseConstraintError, PlacementSpec, RejectedRequest, RejectionReason,
    SchedulingRequest, Scope, Tagged, TaggedGroup,
};
pub use report::{
    ApplicationReport, ApplicationState, AttemptReport, ContainerReport, FinalStatus, LabelReport, NodeReport,
    QueueInfo,
};
pub use reservation::{Booking, ReservationDefinition, ReservationReport, Stage, StageOrder};
pub use resource::{CustomAmount, ParseResourceError, Resource, ResourceError, ResourceType, ResourceTypes};
pub use states::{AllocationState, ApplicationPhase, AttemptState, LaunchState, NodeState};
pub use submission::{MasterRequest, Submission};
pub use text::Text;
pub use time::{Timestamp, millis, minutes, secs};
pub use tokens::{AmRmToken, ContainerToken, NmToken, Opaque};
pub use units::Unit;
pub use update::{SignalCommand, Update, UpdateError, UpdateKind, UpdateRequest, UpdatedContainer};
