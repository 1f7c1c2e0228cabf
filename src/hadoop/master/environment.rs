//! Shipping this program into an ApplicationMaster's container, and what it finds there.

use std::{env, io::Read, path::Path, str::FromStr};

use base64::{Engine, engine::general_purpose::STANDARD};
use prost::Message;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    am::Startup,
    hadoop::{
        Yarn, YarnConfig, YarnError,
        messages::{MASTER_TOKEN, TOKEN_FILE},
        wire::credentials::{self, Credentials},
    },
    local::disk,
    records::{AmRmToken, ContainerId, LocalResource, NodeId, Submission},
};

/// Holds the submitter's [`YarnConfig`], since nothing else tells an ApplicationMaster where its cluster is.
const CONFIG: &str = "WORSTED_YARN";
/// The program's name in the working folder.
const PROGRAM: &str = "worsted-master";

impl Yarn {
    /// Makes this very program the submission's ApplicationMaster, to be run with `args`. There it should call
    /// [`Master::from_env`](super::Master::from_env). Its output goes to `stdout` and `stderr` in the container's logs.
    ///
    /// The nodes copy the program from where it is now, so that must be on a mount that they share. The submission
    /// keeps its variables and files, and must have no command.
    pub fn ship(
        &self,
        mut submission: Submission,
        args: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Submission, YarnError> {
        if submission.is_unmanaged() || !submission.launch.commands.is_empty() {
            return Err(YarnError::process("the submission", "it is unmanaged, or has a command of its own"));
        }
        let program = env::current_exe().map_err(|error| YarnError::process("this program's path", error))?;
        let program = program.to_str().ok_or_else(|| YarnError::process(program.display(), "it is not UTF-8"))?;

        let args: String = args.into_iter().map(|arg| format!(" {}", quote(arg.as_ref()))).collect();
        let launch = &mut submission.launch;
        launch.commands.push(format!("exec ./{PROGRAM}{args} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"));
        launch.environment.insert(CONFIG.into(), pack(CONFIG, self.config())?);
        launch.local_resources.insert(PROGRAM.into(), LocalResource::file(program));
        Ok(submission)
    }
}

/// One word for the shell, in which a node finds no placeholder.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''").replace('{', "{''").replace('<', "<''"))
}

/// What a shipped program has been told. `None` if it was not shipped.
pub(super) fn read() -> Result<Option<(YarnConfig, Startup)>, YarnError> {
    let Some(config) = unpack::<YarnConfig>(CONFIG)? else { return Ok(None) };
    let container: ContainerId = variable("CONTAINER_ID")?;
    let node = NodeId::new(variable::<String>("NM_HOST")?, variable("NM_PORT")?);
    let token = read_master_token(variable::<String>(TOKEN_FILE)?)?;
    let startup = Startup::new(container.attempt(), token, &config.user).in_container(container, node);
    Ok(Some((config, startup)))
}

/// The value of the variable `name`, in a form that no node or shell would change.
pub(in crate::hadoop) fn pack(name: &str, value: &impl Serialize) -> Result<String, YarnError> {
    Ok(STANDARD.encode(serde_json::to_vec(value).map_err(|error| YarnError::process(name, error))?))
}

/// `None` if the variable is not set.
pub(in crate::hadoop) fn unpack<T: DeserializeOwned>(name: &str) -> Result<Option<T>, YarnError> {
    let Some(text) = env::var_os(name) else { return Ok(None) };
    let json = STANDARD.decode(text.as_encoded_bytes()).map_err(|error| YarnError::process(name, error))?;
    serde_json::from_slice(&json).map(Some).map_err(|error| YarnError::process(name, error))
}

fn variable<T: FromStr<Err: ToString>>(name: &str) -> Result<T, YarnError> {
    let text = env::var(name).map_err(|error| YarnError::process(name, error))?;
    text.parse().map_err(|error| YarnError::process(name, error))
}

/// Reads an ApplicationMaster's token from a token file of either format, such as the one that
/// `HADOOP_TOKEN_FILE_LOCATION` names in its container. A [`Master`](super::Master) does this itself.
pub fn read_master_token(file: impl AsRef<Path>) -> Result<AmRmToken, YarnError> {
    let failed = |why: &dyn ToString| YarnError::process(file.as_ref().display(), why.to_string());
    let mut bytes = Vec::new();
    let opened = disk::open_regular(file.as_ref());
    opened.and_then(|it| it.take(credentials::LIMIT as u64 + 1).read_to_end(&mut bytes)).map_err(|it| failed(&it))?;
    let credentials = Credentials::parse(&bytes).map_err(|error| failed(&error))?;
    let token = credentials.token(MASTER_TOKEN).ok_or_else(|| failed(&"it holds no ApplicationMaster's token"))?;
    Ok(AmRmToken::from_bytes(&token.encode_to_vec()))
}
