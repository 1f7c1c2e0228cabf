//! Launch contexts.

use std::{fmt::Write, fs, path, time::SystemTime};

use super::{
    Read, RpcError, Wire, codes, int, long, pb, read,
    shell_text::{Meaning, Use, escape, is_name, unescape},
};
use crate::{
    hadoop::wire::credentials::Credentials,
    local::local_path,
    protocol::StartError,
    records::{ExitStatus, Launch, LocalResource, LocalResourceKind, Opaque, RetryOn, RetryPolicy, Visibility, millis},
};

const NEVER: i32 = 0;
const ANY_FAILURE: i32 = 1;
const LISTED: i32 = 2;
/// The kind of a local resource of which only some entries are unpacked.
const PATTERN: i32 = 3;

codes! {
    LocalResourceKind, "a local resource's type" { Archive = 1, File = 2 }
    Visibility, "a local resource's visibility" { Public = 1, Private = 2, Application = 3 }
}

/// This looks at the files, since a real node fetches only one whose time of modification it has been told.
pub(in crate::hadoop) fn write_launch(launch: &Launch) -> Result<pb::Launch, StartError> {
    let refused = |why: String| Err(StartError::Other(why.into()));
    if launch.master_token.is_some() {
        return refused("a launch context's master token is for the ResourceManager to set".into());
    }
    // A real node writes names into its script as they are.
    if let Some(name) = launch.environment.keys().find(|name| !is_name(name)) {
        return refused(format!("{name:?} cannot be the name of a variable on a real node"));
    }
    let resources = launch.local_resources.iter().map(|(name, resource)| match write_resource(name, resource) {
        Ok(resource) => Ok(pb::NamedResource { name: name.clone(), resource }),
        Err(reason) => Err(StartError::InvalidLocalResource { name: name.clone(), reason }),
    });
    let variable =
        |(key, value): (&String, &String)| pb::TextEntry { key: key.clone(), value: escape(value, Use::Value) };
    let data = |(key, value): (&String, &Opaque)| pb::BytesEntry { key: key.clone(), value: value.as_bytes().into() };
    Ok(pb::Launch {
        resources: resources.collect::<Result<_, _>>()?,
        tokens: Some(launch.tokens.as_bytes().to_vec()).filter(|file| !file.is_empty()),
        service_data: launch.service_data.iter().map(data).collect(),
        environment: launch.environment.iter().map(variable).collect(),
        commands: launch.commands.iter().map(|command| escape(command, Use::Command)).collect(),
        access: launch.access.write(),
        retry: Some(launch.retry.write()).filter(|retry| retry.policy != NEVER),
    })
}

pub(in crate::hadoop) fn read_launch(given: pb::Launch) -> Read<Launch> {
    let mut launch = Launch { access: read(given.access)?, ..Launch::default() };
    for pb::NamedResource { name, resource } in given.resources {
        let resource = read_resource(&name, resource)?;
        launch.local_resources.insert(name, resource);
    }
    if let Some(file) = given.tokens.filter(|file| !file.is_empty()) {
        Credentials::parse(&file)?;
        launch.tokens = Opaque::from_bytes(&file);
    }
    launch.service_data = given.service_data.into_iter().map(|it| (it.key, Opaque::from_bytes(&it.value))).collect();
    launch.retry = Option::read(given.retry)?.unwrap_or_default();

    let mut script = String::new();
    for pb::TextEntry { key, value } in given.environment {
        match unescape(&value, Use::Value) {
            Meaning::Known(value) => drop(launch.environment.insert(key, value)),
            Meaning::Quoted(value) if is_name(&key) => drop(writeln!(script, "export {key}={value}")),
            Meaning::Quoted(_) => return Err(RpcError::malformed("a variable's name", format_args!("it is {key:?}"))),
        }
    }
    match unescape(&given.commands.join(" "), Use::Command) {
        Meaning::Known(command) => script += &command,
        Meaning::Quoted(command) => script += &format!("exec bash -c {command}"),
    }
    launch.commands.extend((!script.is_empty()).then_some(script));
    Ok(launch)
}

fn write_resource(name: &str, resource: &LocalResource) -> Result<pb::LocalResource, String> {
    let source = &resource.source;
    // It writes both names between double quotes.
    if [name, source.rsplit('/').next().unwrap_or_default()].iter().any(|name| name.contains(['$', '"', '\\', '`'])) {
        return Err("a real node cannot fetch a file with `$`, `\"`, `\\` or a backquote in its name".into());
    }
    let (url, size, modified) = match local_path(source) {
        Ok(path) => {
            let failed = |error| format!("cannot read {source}: {error}");
            let (found, path) = (fs::metadata(path).map_err(failed)?, path::absolute(path).map_err(failed)?);
            if let Some(size) = resource.size.filter(|&size| size != found.len()) {
                return Err(format!("{source} has changed: its size is {}, not {size}", found.len()));
            }
            let age = found.modified().map_err(failed)?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let url =
                pb::Url { scheme: Some("file".into()), path: path.to_string_lossy().into(), ..pb::Url::default() };
            (url, found.len(), resource.modified.map_or(long(age.as_millis()), |time| time.write()))
        }
        Err(_) => {
            let modified =
                resource.modified.ok_or("a source that is not a local file needs its time of modification")?;
            (write_url(source), resource.size.unwrap_or(0), modified.write())
        }
    };
    let (kind, visibility) = (resource.kind.write(), resource.visibility.write());
    Ok(pb::LocalResource { url: Some(url), size: long(size), modified, kind, visibility })
}

fn write_url(source: &str) -> pb::Url {
    let (scheme, rest) = source.split_once("://").unwrap_or(("", source));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (user, address) = authority.rsplit_once('@').unwrap_or(("", authority));
    let with_port = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = with_port.unwrap_or((address, -1));
    let given = |part: &str| (!part.is_empty()).then(|| part.to_owned());
    pb::Url { scheme: given(scheme), host: given(host), port: Some(port), path: path.into(), user: given(user) }
}

fn read_resource(name: &str, given: pb::LocalResource) -> Read<LocalResource> {
    if given.kind == PATTERN {
        return Err(RpcError::Unsupported(format!("the type PATTERN, which the local resource {name:?} has,")));
    }
    let url = given.url.ok_or_else(|| RpcError::malformed("a local resource", format_args!("{name:?} has no URL")))?;
    let user = url.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
    let port = url.port.filter(|&port| port > 0).map(|port| format!(":{port}")).unwrap_or_default();
    let mut resource = LocalResource::file(match &url.scheme {
        Some(scheme) => format!("{scheme}://{user}{}{port}{}", url.host(), url.path),
        None => url.path,
    });
    // A real node does not check the size.
    (resource.kind, resource.visibility) = (read(given.kind)?, read(given.visibility)?);
    resource.modified = Some(read(given.modified)?);
    Ok(resource)
}

impl Wire for RetryPolicy {
    type Message = pb::Retry;

    fn write(&self) -> pb::Retry {
        let (policy, statuses) = match &self.on {
            RetryOn::Never => (NEVER, Vec::new()),
            RetryOn::AnyFailure => (ANY_FAILURE, Vec::new()),
            RetryOn::Statuses(statuses) => (LISTED, statuses.iter().map(|status| status.0).collect()),
        };
        let validity = self.validity_interval.map(|interval| long(interval.as_millis()));
        let (limit, interval) = (self.max_retries.map_or(-1, int), int(self.interval.as_millis()));
        pb::Retry { policy, statuses, limit, interval, validity }
    }

    fn read(retry: pb::Retry) -> Read<Self> {
        let on = match retry.policy {
            NEVER => RetryOn::Never,
            ANY_FAILURE => RetryOn::AnyFailure,
            LISTED => RetryOn::Statuses(retry.statuses.into_iter().map(ExitStatus).collect()),
            other => {
                return Err(RpcError::malformed("a retry policy", format_args!("it has the unknown number {other}")));
            }
        };
        Ok(Self {
            on,
            max_retries: retry.limit.try_into().ok(),
            interval: millis(retry.interval.try_into().unwrap_or(0)),
            validity_interval: super::submission::interval(retry.validity),
        })
    }
}
