//! Rules for connections to other hosts, shared by the server, its store and the database engines.

pub mod google;
pub mod http;
pub mod mysql_tls;
pub mod postgres_tls;
pub mod secret;
pub mod server_tls;
pub mod token;

/// Whether a host name or address is this machine's.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}
