//! The network between a tool and the API server.

use std::{
    fmt,
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

const ONE_WAY: Duration = Duration::from_millis(15);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    Loopback,
    #[value(name = "30ms")]
    #[serde(rename = "30ms")]
    Distant,
}

impl Link {
    /// The address at which a tool reaches `server` over this link.
    pub fn to(self, server: SocketAddr) -> io::Result<SocketAddr> {
        if self == Self::Loopback {
            return Ok(server);
        }
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        // A connection that cannot be set up is dropped, and the tool reports that.
        thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(connect(client, server))));
        Ok(address)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Loopback => "loopback",
            Self::Distant => "30 ms round trip",
        })
    }
}

fn connect(client: TcpStream, server: SocketAddr) -> io::Result<()> {
    // The kernel has already answered the handshake, so its round trip is charged to the first bytes instead.
    let established = Instant::now() + 2 * ONE_WAY;
    let server = TcpStream::connect(server)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    carry(client.try_clone()?, server.try_clone()?, established);
    carry(server, client, established);
    Ok(())
}

/// Reading never waits for writing, so the delay puts no limit on bandwidth.
fn carry(mut from: TcpStream, mut to: TcpStream, established: Instant) {
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now().max(established) + ONE_WAY, buffer[..count].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (arrival, bytes) in in_flight {
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Write).ok();
    });
}
