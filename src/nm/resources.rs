//! Checks that a launch context needs no service, and that its local resources stay inside their container's folder.

use crate::{protocol::StartError, records::Launch};

const MAX_NAME_BYTES: usize = 4096;

pub(super) fn check_launch(launch: &Launch) -> Result<(), StartError> {
    if let Some(service) = launch.service_data.keys().next() {
        return Err(StartError::UnknownService(service.clone()));
    }
    let resources = &launch.local_resources;
    for (name, resource) in resources {
        let invalid = |reason: String| Err(StartError::InvalidLocalResource { name: name.clone(), reason });
        if resource.source.is_empty() {
            return invalid("it has no source".into());
        }
        if name.len() > MAX_NAME_BYTES {
            return invalid(format!("its name is longer than {MAX_NAME_BYTES} bytes"));
        }
        if name.contains('\0') || name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return invalid("its name must be a relative path with no NUL and no empty, `.` or `..` part".into());
        }
        // An archive can hold links, through which a resource inside it would land anywhere.
        let mut parents = name.match_indices('/').map(|(end, _)| &name[..end]);
        if let Some(parent) = parents.find(|&parent| resources.contains_key(parent)) {
            return invalid(format!("it lies inside the local resource {parent:?}"));
        }
    }
    Ok(())
}
