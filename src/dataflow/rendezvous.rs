//! Connects a cluster's processes, and checks that they mean to do the same run.
//!
//! Timely's own connecting waits for ever and takes any caller for a peer, so it is given sockets
//! that are open already.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::MOST_WORKERS;
use crate::error::{Error, InFile, Result};

const PATIENCE: Duration = Duration::from_secs(50);
const PAUSE: Duration = Duration::from_millis(50);
const GREETING_BYTES: usize = 2048;

/// A cluster, and this process's place in it.
#[derive(Debug, Clone)]
pub(crate) struct Hosts {
    pub(super) addresses: Vec<String>,
    pub(super) process: usize,
}

impl Hosts {
    pub fn read(path: &Path, process: usize) -> Result<Self> {
        let text = std::fs::read_to_string(path).in_file(path.display())?;
        let mut addresses = Vec::new();
        let lines =
            text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.is_empty()) {
            let has_port = line
                .rsplit_once(':')
                .is_some_and(|(host, port)| !host.is_empty() && port.parse::<std::num::NonZeroU16>().is_ok());
            if !has_port || line.contains(char::is_whitespace) {
                return Err(Error::file(path.display(), format!("line {number} is not host:port")));
            }
            if addresses.iter().any(|known| known == line) {
                return Err(Error::file(
                    path.display(),
                    format!("line {number} repeats {line}; each process needs a port of its own"),
                ));
            }
            addresses.push(line.to_owned());
        }
        if process >= addresses.len() {
            return Err(Error::Usage(format!(
                "--process counts from 0, and {} lists {} hosts",
                path.display(),
                addresses.len()
            )));
        }
        Ok(Self { addresses, process })
    }

    /// Debian gives a machine's own name a loopback address. If the peers are elsewhere, it listens on every address.
    fn listen(&self) -> io::Result<TcpListener> {
        let own = &self.addresses[self.process];
        let resolved: Vec<SocketAddr> = own.to_socket_addrs()?.collect();
        let is_remote =
            |address: &String| address.to_socket_addrs().is_ok_and(|mut all| all.any(|one| !one.ip().is_loopback()));
        let is_name = own.parse::<SocketAddr>().is_err() && !own.starts_with("localhost:");
        let is_hidden = is_name && resolved.iter().all(|address| address.ip().is_loopback());
        match resolved.first().filter(|_| is_hidden && self.addresses.iter().any(is_remote)) {
            Some(address) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())),
            None => TcpListener::bind(&resolved[..]),
        }
    }

    pub(super) fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.addresses[process])
    }
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    entiflow_process: usize,
    /// Each thing that must be equal: its name and its hash.
    traits: Vec<(String, String)>,
    #[serde(default)]
    workers: usize,
}

/// Sends our greeting and reads theirs. Both are padded to one length, so no later byte is read with them.
fn greet(mut socket: &TcpStream, own: &Greeting, wait: Duration) -> io::Result<Greeting> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(wait.max(PAUSE)))?;
    let mut bytes = serde_json::to_vec(own)?;
    bytes.resize(GREETING_BYTES, b' ');
    socket.write_all(&bytes)?;
    socket.read_exact(&mut bytes)?;
    socket.set_read_timeout(None)?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// By process: a socket to each other one, and how many workers each has.
///
/// Each calls those before it, and is called by those after it.
pub(super) fn connect(
    hosts: &Hosts,
    mut traits: Vec<(String, String)>,
    own_workers: usize,
) -> Result<(Vec<Option<TcpStream>>, Vec<usize>)> {
    let Hosts { addresses, process } = hosts;
    traits.push(("hosts file".into(), addresses.len().to_string()));
    traits.push(("entiflow version".into(), env!("CARGO_PKG_VERSION").into()));
    let own = Greeting { entiflow_process: *process, traits, workers: own_workers };
    let deadline = Instant::now() + PATIENCE;
    let listener = hosts.listen().and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let listener = listener
        .map_err(|cause| Error::Failed(format!("{} cannot listen on its address: {cause}", hosts.name(*process))))?;

    let mut sockets: Vec<Option<TcpStream>> = addresses.iter().map(|_| None).collect();
    let mut workers = vec![own_workers; addresses.len()];
    let mut disagreement = None;
    let mut last_cause = String::new();
    // Every peer is greeted even after a disagreement, so that all of them learn of it.
    while let Some(missing) = (0..addresses.len()).find(|&other| other != *process && sockets[other].is_none()) {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            let absent =
                format!("{} did not join within {} seconds{last_cause}", hosts.name(missing), PATIENCE.as_secs());
            return Err(Error::Failed(disagreement.unwrap_or(absent)));
        }
        let socket =
            if missing < *process { call(&addresses[missing]) } else { listener.accept().map(|(socket, _)| socket) };
        let wait = if missing < *process { left } else { left.min(Duration::from_secs(3)) };
        match socket.and_then(|socket| Ok((greet(&socket, &own, wait)?, socket))) {
            Ok((Greeting { entiflow_process: other, traits, workers: theirs }, socket))
                if other != *process && other < addresses.len() =>
            {
                let differing: Vec<_> =
                    own.traits.iter().filter(|own| !traits.contains(own)).map(|(name, _)| &**name).collect();
                if !differing.is_empty() {
                    disagreement = Some(format!(
                        "{} has a different {} from this one, so they do not start together",
                        hosts.name(other),
                        differing.join(" and ")
                    ));
                }
                sockets[other] = Some(socket);
                workers[other] = theirs.clamp(1, MOST_WORKERS.into());
                continue;
            }
            Err(cause) if cause.kind() != io::ErrorKind::WouldBlock && missing < *process => {
                last_cause = format!(": {cause}")
            }
            _ => {}
        }
        std::thread::sleep(PAUSE);
    }
    disagreement.map_or(Ok((sockets, workers)), |disagreement| Err(Error::Failed(disagreement)))
}

fn call(address: &str) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, Duration::from_secs(2)));
    }
    outcome
}
