//! Rules for connections to other hosts, shared by the server, its store and the database engines.

pub mod http;
pub mod postgres_tls;

/// Whether a host name or address is this machine's.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}
