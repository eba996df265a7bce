//! This host's addresses, and which of them a rank listens at.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs};

use crate::launch::Launch;
use crate::text::Escaped;
use crate::wire::tcp::Listener;
use crate::{Error, Result};

/// The address of the interface that `PINC_INTERFACE` names.
pub(super) fn chosen_ip(launch: &Launch) -> Result<Option<IpAddr>> {
    let Some(name) = &launch.interface else { return Ok(None) };
    let all = interfaces();
    let ips = all.iter().filter(|(own, _)| own == name).map(|(_, ip)| *ip);
    ips.min().map(Some).ok_or_else(|| {
        let known: Vec<_> = all.iter().map(|(name, ip)| format!("{name} ({ip})")).collect();
        let (name, known) = (Escaped(name), known.join(", "));
        Error::invalid(format!("PINC_INTERFACE is `{name}`, but this host has only {known}"))
    })
}

fn interfaces() -> Vec<(String, IpAddr)> {
    let all = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    // A link-local IPv6 address means nothing to another host without its scope.
    let usable = all.filter(|it| !(it.ip().is_ipv6() && it.is_link_local()));
    usable.map(|it| (it.name.clone(), it.ip())).collect()
}

pub(super) fn resolve(host: &str) -> io::Result<Vec<IpAddr>> {
    let host = host.trim_start_matches('[').trim_end_matches(']');
    Ok((host, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}

pub(super) fn listen_everywhere(port: u16) -> io::Result<Listener> {
    match Listener::open((Ipv6Addr::UNSPECIFIED, port).into()) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            Listener::open((Ipv4Addr::UNSPECIFIED, port).into())
        }
        both_families => both_families,
    }
}

/// A listener for a rank that reaches rank 0 through `ip`, having looked up `host`. Many hosts resolve
/// their own name to loopback, which then says nothing about where the other ranks are. Nor does
/// `localhost`, which operators give to the first pod alone.
pub(super) fn listen_at(
    launch: &Launch,
    host: &str,
    ip: IpAddr,
    port: u16,
) -> io::Result<Listener> {
    let is_named = host.trim_matches(['[', ']']).parse::<IpAddr>().is_err();
    let may_stay = host == "localhost" && launch.secret.is_none();
    if ip.is_loopback() && is_named && !launch.one_host && !may_stay {
        return listen_everywhere(port);
    }
    Listener::open((ip, port).into())
}

/// The name and the addresses by which other hosts may reach this one.
pub(super) fn own_names() -> Vec<String> {
    let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let ips = interfaces().into_iter().filter(|(_, ip)| !ip.is_loopback());
    [name].into_iter().chain(ips.map(|(_, ip)| ip.to_string())).collect()
}
