//! Small servers on loopback that stand in for a company's proxy and its token issuer.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::mpsc::{self, Receiver},
    thread,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::rig::*;

const LOGIN: &str = "me:p@ss";

/// A CONNECT and SOCKS5 proxy that wants [`LOGIN`], and leads to the control plane whatever it is asked for.
pub struct Tunnel {
    pub address: SocketAddr,
    asked: Receiver<String>,
}

impl Tunnel {
    pub fn start(s: &Sandbox) -> Self {
        let server = s.plane.url().trim_start_matches("https://").to_owned();
        let (log, asked) = mpsc::channel();
        let address = listen(move |mut client| {
            let mut first = [0];
            client.peek(&mut first)?;
            let granted = if first == [5] { socks5(&mut client)? } else { connect(&mut client)? };
            let Some(destination) = granted else { return Ok(()) };
            log.send(destination).ok();
            splice(client, &server)
        });
        Self { address, asked }
    }

    /// The `host:port` of each tunnel since the last call.
    pub fn destinations(&self) -> Vec<String> {
        self.asked.try_iter().collect()
    }
}

fn splice(client: TcpStream, server: &str) -> io::Result<()> {
    let upstream = TcpStream::connect(server)?;
    for (mut from, mut to) in [(client.try_clone()?, upstream.try_clone()?), (upstream, client)] {
        thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
    }
    Ok(())
}

/// Leads to the control plane, once a connection has been silent for `delay`.
pub fn slow_to_connect(s: &Sandbox, delay: std::time::Duration) -> SocketAddr {
    let server = s.plane.url().trim_start_matches("https://").to_owned();
    listen(move |client| {
        thread::sleep(delay);
        splice(client, &server)
    })
}

/// Answers every request with `reply(own URL)`. Returns the URL, and the head of each request.
pub fn serve_json(reply: impl Fn(&str) -> Value + Send + 'static) -> (String, Receiver<String>) {
    let (log, requests) = mpsc::channel();
    let address = listen(move |mut client| {
        let head = read_head(&mut client)?;
        let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        take(&mut client, length.unwrap_or(0))?;
        log.send(head).ok();
        let body = reply(&format!("http://{}", client.local_addr()?));
        write!(client, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{body}")
    });
    (format!("http://{address}"), requests)
}

/// Serves the files under `root`, with the headers that an OCI registry would send.
pub fn serve_files(root: std::path::PathBuf) -> SocketAddr {
    serve_files_to(root, String::new())
}

pub fn serve_files_with_login(root: std::path::PathBuf, user: &str, password: &str) -> SocketAddr {
    serve_files_to(root, format!("Basic {}\r\n", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

/// Serves only the requests that have `text` in their head.
fn serve_files_to(root: std::path::PathBuf, text: String) -> SocketAddr {
    listen(move |mut client| {
        let head = read_head(&mut client)?;
        if !head.contains(&text) {
            return client.write_all(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
        let path = head.split([' ', '?']).nth(1).unwrap_or_default().trim_start_matches('/');
        let (status, body) =
            std::fs::read(root.join(path)).map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
        let digest = String::from_iter(Sha256::digest(&body).iter().map(|byte| format!("{byte:02x}")));
        let kind = if path.contains("/manifests/") { "vnd.oci.image.manifest.v1+json" } else { "octet-stream" };
        write!(client, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nContent-Type: application/{kind}\r\n", body.len())?;
        write!(client, "Docker-Content-Digest: sha256:{digest}\r\nConnection: close\r\n\r\n")?;
        client.write_all(if head.starts_with("HEAD") { &[] } else { &body })
    })
}

fn listen(handle: impl Fn(TcpStream) -> io::Result<()> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // A client may hang up at any point, and the test judges by what the client says.
    thread::spawn(move || listener.incoming().for_each(|client| drop(client.and_then(&handle))));
    address
}

fn connect(client: &mut TcpStream) -> io::Result<Option<String>> {
    let head = read_head(client)?;
    let allowed = head.starts_with("CONNECT ") && head.contains(&format!("Basic {}", BASE64_STANDARD.encode(LOGIN)));
    let status = if allowed { "200 OK" } else { "407 Proxy Authentication Required" };
    client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes())?;
    Ok(head.split(' ').nth(1).filter(|_| allowed).map(str::to_owned))
}

/// RFC 1928 with RFC 1929's login, for an IPv4 destination.
fn socks5(client: &mut TcpStream) -> io::Result<Option<String>> {
    let counted = |client: &mut TcpStream| {
        let length = take(client, 1)?[0];
        take(client, length.into()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let (_version, _methods) = (take(client, 1)?, counted(client)?);
    client.write_all(&[5, 2])?;
    let (_version, user, password) = (take(client, 1)?, counted(client)?, counted(client)?);
    let allowed = format!("{user}:{password}") == LOGIN;
    client.write_all(&[1, u8::from(!allowed)])?;
    if !allowed {
        return Ok(None);
    }
    let request = take(client, 10)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let host = Ipv4Addr::new(request[4], request[5], request[6], request[7]);
    Ok(Some(format!("{host}:{}", u16::from_be_bytes([request[8], request[9]]))))
}

fn read_head(client: &mut TcpStream) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(take(client, 1)?);
    }
    Ok(String::from_utf8_lossy(&head).into_owned())
}

fn take(client: &mut TcpStream, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    client.read_exact(&mut bytes).map(|()| bytes)
}
