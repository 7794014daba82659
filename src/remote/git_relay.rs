//! A timeout for `git://`. Over SSH and HTTP git gives up on a silent server, but has no such setting for
//! `git://`. So git connects through this program, as `core.gitProxy`, also when an engine fetches a module.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::api::duration;

pub const SUBCOMMAND: &str = "relay-git";

/// How long a server may be silent.
#[derive(Clone, Copy)]
struct Timeouts {
    at_first: Duration,
    later: Duration,
}

/// As over SSH, and as for a transfer over HTTP.
const TIMEOUTS: Timeouts = Timeouts { at_first: Duration::from_secs(30), later: Duration::from_secs(120) };

/// The script that git starts, with a host and a port. A server is also silent while git processes the data
/// it has received. So what git writes after the relay has timed out is still read, and git fails only if it
/// was waiting for data.
pub fn script(program: &Path) -> String {
    let program = program.to_string_lossy().replace('\'', r"'\''");
    format!("#!/bin/sh\n'{program}' {SUBCOMMAND} -- \"$@\"\nexec cat >/dev/null\n")
}

pub fn serve(host: &str, port: u16) -> io::Result<()> {
    relay(host, port, io::stdin(), io::stdout(), TIMEOUTS)
        .map_err(|error| io::Error::other(format!("the connection to {host}:{port} has failed: {error}")))
}

fn relay(
    host: &str,
    port: u16,
    mut from_git: impl Read + Send + 'static,
    mut to_git: impl Write,
    timeouts: Timeouts,
) -> io::Result<()> {
    let mut server = connect(host, port, timeouts.at_first)?;
    server.set_nodelay(true)?;
    let mut to_server = server.try_clone()?;
    // Git closes its end after its last request, and waits for the server to hang up.
    thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut from_git, &mut to_server);
        let _ = to_server.shutdown(Shutdown::Write);
    })?;
    let mut limit = timeouts.at_first;
    let mut buffer = vec![0; 1 << 16];
    loop {
        server.set_read_timeout(Some(limit))?;
        let length = match server.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                let silence = duration::show(limit);
                return Err(io::Error::other(format!(
                    "the server timed out: it has sent nothing for {silence}"
                )));
            }
            result => result?,
        };
        to_git.write_all(&buffer[..length])?;
        to_git.flush()?;
        limit = timeouts.later;
    }
}

fn connect(host: &str, port: u16, limit: Duration) -> io::Result<TcpStream> {
    let mut result = Err(ErrorKind::AddrNotAvailable.into());
    for address in (host.trim_matches(['[', ']']), port).to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, limit));
    }
    result
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// What git receives from a server that reads the whole request, sends `words`, and then hangs up or stays
    /// silent.
    fn relayed(words: &'static str, hangs_up: bool, timeouts: [u64; 2]) -> (String, Result<(), String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = thread::spawn(move || {
            let mut connection = listener.accept().unwrap().0;
            assert_eq!(io::read_to_string(&connection).unwrap(), "request");
            connection.write_all(words.as_bytes()).unwrap();
            (!hangs_up).then_some(connection)
        });
        let [at_first, later] = timeouts.map(Duration::from_millis);
        let mut received = Vec::new();
        let result = relay("127.0.0.1", port, &b"request"[..], &mut received, Timeouts { at_first, later });
        server.join().unwrap();
        (String::from_utf8(received).unwrap(), result.map_err(|error| error.to_string()))
    }

    #[test]
    fn a_server_is_given_up_if_it_is_silent_from_the_start_or_later() {
        let given_up = || Err("the server timed out: it has sent nothing for 100ms".into());
        assert_eq!(relayed("pack", true, [60_000; 2]), ("pack".into(), Ok(())));
        assert_eq!(relayed("", false, [100, 60_000]), (String::new(), given_up()));
        assert_eq!(relayed("pa", false, [60_000, 100]), ("pa".into(), given_up()));
    }
}
