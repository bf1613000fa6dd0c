//! The listening socket. Its connections inherit its options.

use std::{io, net::SocketAddr};

use tokio::net::{TcpListener, TcpSocket};

/// The usual queue of 128 would drop some of a fleet's connections when they come at once.
pub const BACKLOG: u32 = 4096;

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let two servers share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    #[cfg(target_os = "linux")]
    {
        // The kernel holds little for a client that does not read, and soon gives it up. Some
        // sandboxes lack these options, and then the idle time-out closes such a client.
        let socket = socket2::SockRef::from(&socket);
        let _ = socket.set_tcp_notsent_lowat(16 * 1024);
        let _ = socket.set_tcp_user_timeout(Some(std::time::Duration::from_secs(10)));
    }
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
