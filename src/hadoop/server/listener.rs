//! Accepting connections, up to a limit, and ending them all when the server stops.

use std::{
    io,
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    thread::{self, JoinHandle},
};

use parking_lot::Mutex;

use super::connection::{self, Shared};
use crate::{
    hadoop::{Exception, wire::Class},
    records::{NodeId, millis, secs},
};

/// The threads of all ports. Dropping it closes them, and every connection.
pub(super) struct Listeners {
    threads: Vec<(SocketAddr, JoinHandle<()>)>,
    open: Arc<Open>,
}

struct Open {
    /// `None` once the server stops.
    streams: Mutex<Option<Vec<Arc<TcpStream>>>>,
    limit: usize,
}

impl Listeners {
    /// A socket with no node is the ResourceManager's.
    pub(super) fn start(sockets: Vec<(TcpListener, Option<NodeId>)>, shared: Shared, limit: usize) -> io::Result<Self> {
        let (open, shared) = (Arc::new(Open { streams: Mutex::new(Some(Vec::new())), limit }), Arc::new(shared));
        let mut listeners = Self { threads: Vec::new(), open };
        for (socket, node) in sockets {
            let (address, open, shared) = (socket.local_addr()?, Arc::clone(&listeners.open), Arc::clone(&shared));
            let listen = move || open.listen(&socket, node.as_ref(), &shared);
            listeners.threads.push((address, thread::Builder::new().name("worsted-listen".into()).spawn(listen)?));
        }
        Ok(listeners)
    }
}

impl Open {
    fn listen(&self, socket: &TcpListener, node: Option<&NodeId>, shared: &Shared) {
        thread::scope(|scope| {
            loop {
                let accepted = socket.accept();
                let mut streams = self.streams.lock();
                let Some(open) = streams.as_mut() else { return };
                match accepted.map(|(stream, _)| Arc::new(stream)) {
                    Ok(stream) if open.len() >= self.limit => {
                        drop(streams);
                        let why = format!("the server has its limit of {} connections", self.limit);
                        connection::turn_away(&stream, Exception::new(Class::Retriable, why).into());
                    }
                    Ok(stream) => {
                        let own = Arc::clone(&stream);
                        let serve = move || {
                            connection::serve(&own, node, shared);
                            self.streams.lock().iter_mut().for_each(|open| open.retain(|it| !Arc::ptr_eq(it, &own)));
                        };
                        let thread =
                            thread::Builder::new().name("worsted-connection".into()).spawn_scoped(scope, serve);
                        open.extend(thread.is_ok().then_some(stream));
                    }
                    // This process may have run out of files, for now.
                    Err(_) => {
                        drop(streams);
                        thread::sleep(millis(10));
                    }
                }
            }
        });
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        for stream in self.open.streams.lock().take().into_iter().flatten() {
            let _ = stream.shutdown(Shutdown::Both);
        }
        for (address, thread) in self.threads.drain(..) {
            // Only a connection ends the wait for one.
            if TcpStream::connect_timeout(&address, secs(1)).is_ok() {
                let _ = thread.join();
            }
        }
    }
}
