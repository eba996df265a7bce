//! torchrun's `TCPStore`, as a notice board. With the c10d rendezvous, `MASTER_ADDR` may name the
//! store's host and not rank 0's. Anyone may write there, so it holds addresses and no secret.
//!
//! ```text
//! query = kind (1)  arguments      text = length (8)  bytes      numbers are little endian
//! ```

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use crate::launch::Launch;

const VALIDATE: [u8; 5] = [0, 0xce, 0xf7, 0x85, 0x3c];
const SET: u8 = 1;
const GET: u8 = 3;
const CHECK: u8 = 5;
const READY: u8 = 0;
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST: u64 = 1 << 16;

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&bytes.len().to_le_bytes(), bytes].concat()
}

/// The store, and this job's key in it.
fn connect(launch: &Launch) -> io::Result<(TcpStream, Vec<u8>)> {
    let (host, port) = launch.store.as_ref().ok_or(io::ErrorKind::NotFound)?;
    let mut addresses = (host.trim_matches(['[', ']']), *port).to_socket_addrs()?;
    let store = addresses.find_map(|it| TcpStream::connect_timeout(&it, PATIENCE).ok());
    let mut store = store.ok_or(io::ErrorKind::ConnectionRefused)?;
    store.set_read_timeout(Some(PATIENCE))?;
    store.write_all(&VALIDATE)?;
    Ok((store, counted(format!("/pinc/{}", launch.identity).as_bytes())))
}

pub(super) fn post(launch: &Launch, text: &str) -> io::Result<()> {
    let (mut store, key) = connect(launch)?;
    store.write_all(&[&[SET], &key[..], &counted(text.as_bytes())].concat())
}

pub(super) fn read(launch: &Launch) -> io::Result<String> {
    let (mut store, key) = connect(launch)?;
    // Asked for a key that it lacks, the store would hang up.
    store.write_all(&[&[CHECK], &1_u64.to_le_bytes()[..], &key].concat())?;
    let (mut status, mut len, mut text) = ([0], [0; 8], String::new());
    store.read_exact(&mut status)?;
    if status != [READY] {
        return Err(io::ErrorKind::NotFound.into());
    }
    store.write_all(&[&[GET], &key[..]].concat())?;
    store.read_exact(&mut len)?;
    store.take(u64::from_le_bytes(len).min(LONGEST)).read_to_string(&mut text).map(|_| text)
}
