//! Which user is at the other end of a connection on loopback. TCP does not say, but Linux lists its sockets.

use std::{
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
};

/// The state of a socket that a process still holds. One that has been closed is listed as root's.
const ESTABLISHED: &str = "01";

/// Whether the other end is this user's. Java's sockets are IPv6 ones, even to an IPv4 address.
pub(super) fn is_this_user(stream: &TcpStream) -> bool {
    let (Ok(theirs), Ok(ours)) = (stream.peer_addr(), stream.local_addr()) else { return false };
    // A list that changes while it is read can lose a line.
    let mut lists = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().cycle().take(6).flat_map(fs::read_to_string);
    let owner = lists.find_map(|list| list.lines().find_map(|line| owner(line, theirs, ours)));
    owner == Some(rustix::process::geteuid().as_raw())
}

/// Whose socket a line is of, if that goes `from` one address `to` the other.
fn owner(line: &str, from: SocketAddr, to: SocketAddr) -> Option<u32> {
    let [_, local, remote, ESTABLISHED, _, _, _, user, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    (address(local)? == from && address(remote)? == to).then(|| user.parse().ok())?
}

/// An address is listed as 32-bit words in the processor's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let word = |at| Some(u32::from_str_radix(words.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..words.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = match <[u8; 4]>::try_from(bytes) {
        Ok(four) => IpAddr::from(Ipv4Addr::from(four)),
        Err(more) => Ipv6Addr::from(<[u8; 16]>::try_from(more).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_held_socket_with_both_addresses_has_an_owner() {
        let (from, to) = ("127.0.0.1:4660".parse().unwrap(), "127.0.0.2:80".parse().unwrap());
        let line = |prefix: &str, state: &str| {
            format!(" 3: {prefix}0100007F:1234 {prefix}0200007F:0050 {state} 0:0 00:0 0 1000 0 77")
        };
        assert_eq!(owner(&line("", "01"), from, to), Some(1000));
        assert_eq!(owner(&line("0000000000000000FFFF0000", "01"), from, to), Some(1000));
        assert_eq!(owner(&line("", "01"), to, from), None);
        assert_eq!(owner(&line("", "05"), from, to), None);
    }
}
