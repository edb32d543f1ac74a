//! A TCP relay that simulates a Service.

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use parking_lot::Mutex;

use super::port::Port;

pub struct Relay {
    pub port: Port,
    state: Arc<RelayState>,
}

#[derive(Default)]
struct RelayState {
    backends: Mutex<Vec<SocketAddr>>,
    is_closed: AtomicBool,
}

impl Relay {
    pub fn start() -> Relay {
        let (port, state) = (Port::reserve(), Arc::<RelayState>::default());
        let (listener, listener_state) = (TcpListener::bind(port.address()).unwrap(), state.clone());
        thread::spawn(move || {
            for (index, client) in
                listener.incoming().flatten().take_while(|_| !listener_state.is_closed.load(SeqCst)).enumerate()
            {
                let backends = listener_state.backends.lock().clone();
                let backend = backends
                    .get(index % backends.len().max(1))
                    .and_then(|destination| TcpStream::connect(destination).ok());
                for (source, destination) in backend.iter().flat_map(|backend| [(&client, backend), (backend, &client)])
                {
                    let (mut source, mut destination) = (source.try_clone().unwrap(), destination.try_clone().unwrap());
                    destination.set_nodelay(true).unwrap();
                    thread::spawn(move || {
                        let _ = std::io::copy(&mut source, &mut destination);
                        destination.shutdown(Shutdown::Write)
                    });
                }
            }
        });
        Relay { port, state }
    }

    /// Distributes new connections over `backends`, round-robin.
    pub fn route_to(&self, backends: &[SocketAddr]) {
        *self.state.backends.lock() = backends.to_vec();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_closed.store(true, SeqCst);
        let _ = TcpStream::connect(self.port.address());
    }
}
