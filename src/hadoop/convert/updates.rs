//! Changes to live containers.

use super::{Read, RpcError, Wire, codes, int, natural, pb, read};
use crate::records::{ExecutionType, Update, UpdateError, UpdateKind, UpdateRequest, UpdatedContainer};

const WRONG_VERSION: &str = "INCORRECT_CONTAINER_VERSION_ERROR";
const REASONS: [(&str, UpdateError); 3] = [
    ("INVALID_CONTAINER_ID", UpdateError::UnknownContainer),
    ("UPDATE_OUTSTANDING_ERROR", UpdateError::Outstanding),
    ("RESOURCE_OUTSIDE_ALLOWED_RANGE", UpdateError::OutOfRange),
];

codes! {
    UpdateKind, "an update's type" { Grow = 0, Shrink = 1, Promote = 2, Demote = 3 }
}

impl Wire for UpdateRequest {
    type Message = pb::Update;

    fn write(&self) -> pb::Update {
        let execution = match self.update {
            Update::Promote => Some(ExecutionType::Guaranteed),
            Update::Demote => Some(ExecutionType::Opportunistic),
            Update::Grow(_) | Update::Shrink(_) => None,
        };
        pb::Update {
            version: int(self.version),
            container: self.container.write(),
            kind: self.update.kind().write(),
            size: self.update.size().map(Wire::write),
            execution: execution.write(),
        }
    }

    fn read(given: pb::Update) -> Read<Self> {
        let size = || read(given.size.ok_or_else(|| RpcError::malformed("a change of size", "it has no size"))?);
        let update = match read(given.kind)? {
            UpdateKind::Grow => Update::Grow(size()?),
            UpdateKind::Shrink => Update::Shrink(size()?),
            UpdateKind::Promote => Update::Promote,
            UpdateKind::Demote => Update::Demote,
        };
        Ok(Self {
            container: read(given.container)?,
            version: natural(given.version, "a container's version")?,
            update,
        })
    }
}

impl Wire for UpdatedContainer {
    type Message = pb::Updated;

    fn write(&self) -> pb::Updated {
        pb::Updated { kind: self.kind.write(), container: self.container.write() }
    }

    fn read(given: pb::Updated) -> Read<Self> {
        Ok(Self { kind: read(given.kind)?, container: read(given.container)? })
    }
}

impl Wire for (UpdateRequest, UpdateError) {
    type Message = pb::UpdateError;

    fn write(&self) -> pb::UpdateError {
        let (request, error) = self;
        let (reason, version) = match (error, REASONS.iter().find(|(_, known)| known == error)) {
            (UpdateError::WrongVersion { current }, _) => (WRONG_VERSION.into(), Some(int(*current))),
            (_, Some((reason, _))) => (reason.to_string(), None),
            (other, None) => (other.to_string(), None),
        };
        pb::UpdateError { reason, update: request.write(), version }
    }

    fn read(given: pb::UpdateError) -> Read<Self> {
        let error = match REASONS.into_iter().find(|(reason, _)| *reason == given.reason) {
            Some((_, known)) => known,
            None if given.reason == WRONG_VERSION => {
                UpdateError::WrongVersion { current: natural(given.version(), "a container's version")? }
            }
            None => UpdateError::Other(given.reason.into()),
        };
        Ok((read(given.update)?, error))
    }
}
