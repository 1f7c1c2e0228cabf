//! The flags that send a job to a real cluster.

use std::path::PathBuf;

use clap::ArgGroup;
use worsted::hadoop::{Yarn, YarnConfig};

use crate::Failure;
use crate::shell::signals;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("yarn"))]
pub(crate) struct YarnFlags {
    /// Run on the YARN cluster whose ResourceManager is here
    #[arg(long, value_name = "HOST:PORT", value_parser = address, group = "yarn", help_heading = "Real cluster")]
    rm: Option<(String, u16)>,
    /// Its address for ApplicationMasters [default: port 8030 if that of --rm is 8032, or else the same]
    #[arg(long, value_name = "HOST:PORT", value_parser = address, requires = "rm", conflicts_with = "conf")]
    #[arg(help_heading = "Real cluster")]
    scheduler: Option<(String, u16)>,
    /// Run on the YARN cluster that this folder's yarn-site.xml describes
    #[arg(long, value_name = "DIR", group = "yarn", help_heading = "Real cluster")]
    conf: Option<PathBuf>,
}

fn address(text: &str) -> Result<(String, u16), &'static str> {
    let parts = text.rsplit_once(':').and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
    parts.filter(|(host, _)| !host.is_empty()).ok_or("it is not of the form HOST:PORT")
}

impl YarnFlags {
    /// `None` if the job is to run in this process.
    pub(crate) fn config(&self) -> Result<Option<YarnConfig>, Failure> {
        let Some((host, port)) = &self.rm else {
            return self.conf.as_ref().map(YarnConfig::read).transpose().map_err(Failure::other);
        };
        let (other, other_port) =
            self.scheduler.clone().unwrap_or((host.clone(), if *port == 8032 { 8030 } else { *port }));
        Ok(Some(YarnConfig::new(format!("{host}:{port}"), format!("{other}:{other_port}"))))
    }
}

/// A client that a signal interrupts. If that does not end this process soon, it exits with `stopped`.
pub(crate) fn connect(config: YarnConfig, stopped: u8) -> Result<Yarn, Failure> {
    let yarn = Yarn::connect(config).map_err(Failure::other)?;
    let interrupter = yarn.interrupter();
    signals::on_stop(move || interrupter.interrupt(), stopped)?;
    Ok(yarn)
}
