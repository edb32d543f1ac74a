//! Loopback ports that stay reserved while a process restarts.

use std::fmt;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::sync::atomic::{AtomicU32, Ordering};

/// A free TCP port. The UDP port with the same number is bound as a lock against other tests and other test processes.
pub struct Port(UdpSocket);

impl Port {
    pub fn reserve() -> Port {
        // Below the ephemeral range, so that no outgoing connection uses the port.
        const FIRST_PORT: u32 = 20_000;
        const PORT_COUNT: u32 = 10_000;
        static NEXT_OFFSET: AtomicU32 = AtomicU32::new(0);
        let try_next_port = |_| {
            let offset = (std::process::id() % 100 * 100 + NEXT_OFFSET.fetch_add(1, Ordering::Relaxed)) % PORT_COUNT;
            let address = ("127.0.0.1", (FIRST_PORT + offset) as u16);
            let lock_socket = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok().map(|_| Port(lock_socket))
        };
        (0..PORT_COUNT).find_map(try_next_port).expect("a port in the range should be free")
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.address().fmt(f)
    }
}
