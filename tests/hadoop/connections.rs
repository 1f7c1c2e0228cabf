//! Connections that misbehave, at either end.

use std::{
    fs,
    io::{ErrorKind, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use worsted::{
    apps::shell::ShellJob,
    hadoop::{Patience, RpcError, Server, Yarn, YarnConfig, YarnError},
    records::{Resource, millis},
};

use crate::target::{LIMIT, eventually};

const OPENING: &[u8] = b"hrpc\x09\0\0";
/// The context of the user `a`.
const CONTEXT: &[u8] = b"\0\0\0\x0f\x08\x08\x02\x10\0\x18\x05\x22\0\x05\x12\x03\x0a\x01a";

fn frame(messages: &[&[u8]]) -> Vec<u8> {
    let body: Vec<u8> = messages.iter().flat_map(|it| [&[u8::try_from(it.len()).unwrap()], *it].concat()).collect();
    [&u32::try_from(body.len()).unwrap().to_be_bytes(), &body[..]].concat()
}

fn call(method: &str, protocol: &str, version: u8, request: &[u8]) -> Vec<u8> {
    let text = |tag: u8, text: &str| [&[tag, u8::try_from(text.len()).unwrap()], text.as_bytes()].concat();
    let protocol = format!("org.apache.hadoop.yarn.api.{protocol}ProtocolPB");
    frame(&[
        b"\x08\x02\x10\0\x18\0\x22\0",
        &[text(0x0a, method), text(0x12, &protocol), vec![0x18, version]].concat(),
        request,
    ])
}

fn open(server: &Server, bytes: &[&[u8]]) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.set_read_timeout(Some(LIMIT)).unwrap();
    stream.write_all(&bytes.concat()).unwrap();
    stream
}

/// The next frame, as text.
fn reply(stream: &mut TcpStream) -> String {
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

fn is_closed(stream: &mut TcpStream) -> bool {
    stream.read(&mut [0]).map_or_else(|error| error.kind() == ErrorKind::ConnectionReset, |count| count == 0)
}

#[test]
fn stalled_and_garbled_connections_do_not_disturb_the_others() {
    let server = Server::builder().start().unwrap();
    let metrics = call("getClusterMetrics", "ApplicationClient", 1, b"");
    let stalled = [&[][..], &[&OPENING[..3]], &[OPENING, &CONTEXT[..9]], &[OPENING, CONTEXT, &metrics[..20]]];
    let _stalled = stalled.map(|bytes| open(&server, bytes));
    // This one calls and calls, and reads no reply.
    let mut deaf = open(&server, &[OPENING, CONTEXT]);
    deaf.set_write_timeout(Some(millis(200))).unwrap();
    let _ = deaf.write_all(&call("getClusterNodes", "ApplicationClient", 1, b"").repeat(2000));

    for (bytes, why) in [
        (&[&b"GET / HTTP/1.1\r\n\r\n"[..]][..], "this is a Hadoop RPC port"),
        (&[b"hrpc\x08\0\0"], "RPC$VersionMismatch"),
        (&[OPENING, &metrics], "the login needs frame -3"),
        (&[OPENING, b"\0\x01\0\x01"], "over the limit of 65536"),
        (&[OPENING, CONTEXT, b"\xff\xff\xff\xff"], "over the limit of 4194304"),
        (&[OPENING, CONTEXT, &frame(&[b"\xff\xff"])], "a call's header is malformed"),
    ] {
        let mut stream = open(&server, bytes);
        let said = reply(&mut stream);
        assert!(said.contains(why) && is_closed(&mut stream), "{said}");
    }
    let job = ShellJob::command("exit 0").containers(3).build().unwrap();
    assert!(Yarn::connect(server.config()).unwrap().run_shell(job, drop).unwrap().is_success());
    assert_eq!(server.stop().unwrap(), []);
}

#[test]
fn a_bad_call_fails_alone() {
    let server = Server::builder().start().unwrap();
    let mut stream = open(&server, &[OPENING, CONTEXT]);
    for (bytes, why) in [
        (call("getDelegationToken", "ApplicationClient", 1, b""), "RpcNoSuchMethodException"),
        (call("allocate", "ApplicationMaster", 1, b""), "RpcNoSuchProtocolException"),
        (call("getClusterMetrics", "ApplicationClient", 2, b""), "RPC$VersionMismatch"),
        (call("submitApplication", "ApplicationClient", 1, b"\xff"), "the request is malformed"),
        (call("submitApplication", "ApplicationClient", 1, b""), "it has no launch context"),
        (call("getClusterNodes", "ApplicationClient", 1, b"\x08\x63"), "the unknown number 99"),
        (call("getClusterNodes", "ApplicationClient", 1, b""), "127.0.0.3"),
    ] {
        stream.write_all(&bytes).unwrap();
        let said = reply(&mut stream);
        assert!(said.contains(why), "{said}");
    }
}

#[test]
fn connections_are_limited_in_number() {
    let server = Server::builder().max_connections(1).start().unwrap();
    let first = Yarn::connect(server.config()).unwrap();
    assert!(reply(&mut open(&server, &[])).contains("its limit of 1 connections"));
    drop(first);
    assert_eq!(Yarn::new(server.config()).metrics().unwrap().nodes, 3, "a client waits for its turn");
}

#[test]
fn idle_connections_are_closed_and_a_client_opens_another() {
    let server = Server::builder().idle_timeout(millis(300)).start().unwrap();
    let mut yarn = Yarn::new(server.config());
    yarn.metrics().unwrap();
    for mut stream in [&[][..], &[OPENING, CONTEXT], &[OPENING, CONTEXT, b"\0\0\0\x09\x01"]].map(|it| open(&server, it))
    {
        assert!(is_closed(&mut stream));
    }
    assert_eq!(yarn.metrics().unwrap().nodes, 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_that_runs_commands_serves_only_its_own_user() {
    use std::{os::unix::process::CommandExt, process::Command};

    let server = Server::builder().run_commands().start().unwrap();
    assert_eq!(Yarn::connect(server.config()).unwrap().metrics().unwrap().nodes, 3);
    // Only root can be someone else.
    if rustix::process::geteuid().is_root() {
        let script = format!("exec 3<>/dev/tcp/127.0.0.1/{}; cat <&3", server.address().port());
        let said = Command::new("bash").args(["-c", &script]).uid(65534).current_dir("/").output().unwrap().stdout;
        assert!(String::from_utf8_lossy(&said).contains("serves only the user who started it"));
    }
}

#[test]
fn unsafe_or_conflicting_settings_are_refused_before_anything_listens() {
    let refusal = |builder: worsted::hadoop::ServerBuilder| builder.start().unwrap_err().to_string();
    let at = |address: &str| Server::builder().listen(address.parse().unwrap());
    assert!(refusal(at("0.0.0.0:0")).contains("cannot be 0.0.0.0"));
    assert!(refusal(at("192.0.2.1:0").nodes(1, Resource::new(1024, 1)).run_commands()).contains("use loopback"));
    assert!(refusal(at("192.0.2.1:0")).contains("only one node"));
    assert!(refusal(Server::builder().folder("logs")).contains("only real processes"));

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("yarn-site.xml"), "<configuration/>").unwrap();
    assert!(refusal(Server::builder().write_conf(folder.path())).contains("a file that no server wrote"));
    assert_eq!(fs::read_to_string(folder.path().join("yarn-site.xml")).unwrap(), "<configuration/>");
}

/// Connects to a server that says these bytes and no more.
fn connect_to_one_that_says(bytes: &[u8]) -> RpcError {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let reply = if bytes.is_empty() { millis(50) } else { LIMIT };
    let config =
        YarnConfig::new(listener.local_addr().unwrap().to_string(), "").rm_patience(Patience { reply, ..Patience::RM });
    let client = thread::spawn(|| Yarn::connect(config));
    let (mut stream, _) = listener.accept().unwrap();
    stream.write_all(bytes).unwrap();
    let Err(YarnError::Call(failure)) = client.join().unwrap() else { panic!("it has connected") };
    failure.cause
}

#[test]
fn a_client_names_what_is_wrong_with_a_server() {
    let (class, message) = (b"org.apache.hadoop.security.AccessControlException", b"Available:[TOKEN, KERBEROS]");
    let fatal = [b"\x08\x01\x10\x02\x22\x31", &class[..], b"\x2a\x1b", message].concat();
    assert_eq!(connect_to_one_that_says(&frame(&[&fatal])), RpcError::Kerberos);
    assert!(matches!(connect_to_one_that_says(b"HTTP/1.1 400 Bad Request\r\n"), RpcError::TooLong { .. }));
    assert!(matches!(connect_to_one_that_says(&frame(&[b"\x08\x09\x10\0"])), RpcError::Malformed { .. }));
    assert!(matches!(connect_to_one_that_says(b""), RpcError::Io(ErrorKind::TimedOut, _)));
}

#[test]
fn a_client_passes_over_a_standby_and_gives_up_when_its_patience_ends() {
    let (server, standby) = (Server::builder().start().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (active, closed) = (server.address().to_string(), standby.local_addr().unwrap().to_string());
    let patience = Patience { retries: millis(250), pause: Duration::MAX, ..Patience::RM };
    let config = YarnConfig::new(&closed, &closed).rm_patience(patience);
    let client = thread::spawn(move || {
        let found = Yarn::connect(config.clone().standby(&active, &active)).unwrap().metrics().unwrap().nodes;
        (found, Yarn::new(config).metrics().unwrap_err().method)
    });
    standby.set_nonblocking(true).unwrap();
    let mut tries = 0;
    eventually(|| {
        tries += standby.accept().iter().count();
        client.is_finished().then_some(())
    });
    assert_eq!(client.join().unwrap(), (3, "getClusterMetrics"));
    assert!((2..=5).contains(&tries), "the pauses double, yet there were {tries} tries");
}
