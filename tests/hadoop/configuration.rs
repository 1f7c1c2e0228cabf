//! Finding a cluster by its configuration files.

use std::{fs, time::Duration};

use worsted::{
    formats::{Properties, SettingError},
    hadoop::{Patience, Server, Yarn, YarnConfig},
    protocol::ClientProtocol,
    records::{Resource, ResourceTypes, Unit, millis},
    rm::RmConfig,
};

fn config(lines: &str) -> Result<YarnConfig, SettingError> {
    let pairs = lines.split_whitespace().map(|line| line.split_once('=').unwrap());
    let pairs = pairs
        .map(|(key, value)| (key.replace("RM", "yarn.resourcemanager"), value.replace("RM", "yarn.resourcemanager")));
    YarnConfig::from_properties(&pairs.collect::<Properties>())
}

#[test]
fn addresses_come_from_the_most_particular_key() {
    assert_eq!(config(""), Ok(YarnConfig::new("localhost:8032", "localhost:8030")));
    assert_eq!(config("RM.hostname=h RM.address=${RM.hostname}:1"), Ok(YarnConfig::new("h:1", "h:8030")));
    assert_eq!(
        config("RM.address=[::1] RM.scheduler.address=0.0.0.0:2"),
        Ok(YarnConfig::new("[::1]:8032", "localhost:2"))
    );
    let pair = config("RM.ha.enabled=true RM.ha.rm-ids=a,b RM.hostname.a=x RM.hostname.b=y RM.address.b=z:3");
    assert_eq!(pair, Ok(YarnConfig::new("x:8032", "x:8030").standby("z:3", "y:8030")));
}

#[test]
fn timeouts_are_read_with_hadoops_marks_for_no_limit() {
    let given = "RM.connect.max-wait.ms=-1 ipc.client.rpc-timeout.ms=0 ipc.client.connect.timeout=5 \
                 yarn.client.nodemanager-connect.retry-interval-ms=7";
    let rm = Patience { connect: millis(5), reply: Duration::MAX, retries: Duration::MAX, ..Patience::RM };
    let nm = Patience { connect: millis(5), pause: millis(7), ..Patience::NM };
    assert_eq!(config(given), Ok(config("").unwrap().rm_patience(rm).nm_patience(nm)));

    let server = Server::builder().start().unwrap();
    let endless = Patience { connect: Duration::MAX, ..rm };
    assert_eq!(Yarn::connect(server.config().rm_patience(endless)).unwrap().metrics().unwrap().nodes, 3);
}

#[test]
fn what_cannot_be_honoured_is_an_error_that_names_its_key() {
    for (given, why) in [
        ("hadoop.security.authentication=Kerberos", "demands Kerberos"),
        ("hadoop.rpc.protection=privacy", "encrypted RPC (privacy)"),
        ("hadoop.security.sasl.mechanism=SCRAM-SHA-256", "SCRAM-SHA-256"),
        ("RM.address=host:port", "HOST:PORT"),
        ("RM.connect.max-wait.ms=-2", "negative"),
        ("RM.ha.rm-ids= RM.ha.enabled=true", "has to list"),
    ] {
        let (error, key) = (config(given).unwrap_err().to_string(), given.split('=').next().unwrap());
        assert!(error.contains(why) && error.contains(&key.replace("RM", "")), "{error}");
    }
    assert!(config("hadoop.rpc.protection=privacy,authentication").is_ok());
}

#[test]
fn a_servers_files_name_it_and_its_resource_types() {
    let (folder, types) = (tempfile::tempdir().unwrap(), ResourceTypes::default().with("disk", Unit::Gibi).unwrap());
    let builder = Server::builder().nodes(1, Resource::new(8192, 8).with("disk", 5)).write_conf(folder.path());
    let server = builder.rm_config(RmConfig::default().resource_types(types.clone())).start().unwrap();
    let mut yarn = Yarn::connect(YarnConfig::read(folder.path()).unwrap()).unwrap();
    assert_eq!(yarn.new_application("alice").unwrap().resource_types, types);
    assert_eq!(yarn.cluster_nodes("alice").unwrap()[0].capacity.get("disk"), 5);
    assert!(
        fs::read_to_string(folder.path().join("resource-types.xml")).unwrap().contains("disk.units</name><value>Gi<")
    );
    drop(server);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
