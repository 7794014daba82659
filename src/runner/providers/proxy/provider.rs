//! The real provider's process, and the connection to it.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use axum::body::Body;
use futures::StreamExt;
use http::{Request, Response};
use http_body_util::{BodyStream, StreamBody};
use hyper::body::Body as _;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// The engine waits two seconds for a provider to exit before it kills the proxy, which would leave the provider behind.
const EXIT_TIMEOUT: Duration = Duration::from_millis(1200);
const LOG_TIMEOUT: Duration = Duration::from_millis(500);
/// The limit of Go's gRPC. An error's text is a header.
const MAX_HEADERS: u32 = 16 << 20;

pub struct Process {
    child: Child,
    log: JoinHandle<io::Result<u64>>,
}

#[derive(Clone)]
pub struct Connection {
    pub protocol: u8,
    sender: http2::SendRequest<Body>,
}

/// Starts the provider with the environment that the engine has given the proxy.
pub async fn start(executable: &Path) -> io::Result<(Process, Connection)> {
    // The engine waits until nobody holds the proxy's standard error, so the provider must not inherit it.
    let (mut log, log_writer) = io::pipe()?;
    let mut child =
        Command::new(executable).stdout(Stdio::piped()).stderr(log_writer).kill_on_drop(true).spawn()?;
    let log = tokio::task::spawn_blocking(move || io::copy(&mut log, &mut io::stderr()));

    let mut stdout = BufReader::new(child.stdout.take().ok_or(ErrorKind::BrokenPipe)?);
    let mut line = String::new();
    stdout.read_line(&mut line).await?;
    let (protocol, socket) = parse_handshake(&line).ok_or(ErrorKind::Unsupported)?;
    tokio::spawn(async move { tokio::io::copy_buf(&mut stdout, &mut tokio::io::sink()).await });

    let (sender, connection) = http2::Builder::new(TokioExecutor::new())
        .max_header_list_size(MAX_HEADERS)
        .handshake(TokioIo::new(UnixStream::connect(socket).await?))
        .await
        .map_err(io::Error::other)?;
    tokio::spawn(connection);
    Ok((Process { child, log }, Connection { protocol, sender }))
}

/// The line by which a plugin tells the engine where to connect.
pub fn handshake(protocol: u8, socket: &Path) -> String {
    format!("1|{protocol}|unix|{}|grpc|", socket.display())
}

/// Returns the protocol's version and the socket, if the line is one that [`handshake`] could have written.
fn parse_handshake(line: &str) -> Option<(u8, &Path)> {
    match line.trim_end().split('|').collect::<Vec<_>>()[..] {
        ["1", version @ ("5" | "6"), "unix", socket, "grpc", ""]
        | ["1", version @ ("5" | "6"), "unix", socket, "grpc"] => {
            Some((version.parse().ok()?, Path::new(socket)))
        }
        _ => None,
    }
}

impl Process {
    /// Returns the exit code, once the provider has exited, or has been killed because it did not do so soon after `shutdown`.
    pub async fn wait(mut self, shutdown: impl Future) -> i32 {
        let overdue = async {
            shutdown.await;
            sleep(EXIT_TIMEOUT).await;
        };
        let code = tokio::select! {
            status = self.child.wait() => status.ok().and_then(|status| status.code()),
            () = overdue => self.child.start_kill().ok().map(|()| 0),
        };
        // The engine shows the end of the log as a crash's stack trace.
        let _ = timeout(LOG_TIMEOUT, self.log).await;
        code.unwrap_or(1)
    }
}

impl Connection {
    /// An error is delayed. If the provider has crashed, the proxy exits meanwhile, and the engine sees the
    /// connection close just as it would without a proxy.
    pub async fn send(&self, request: Request<Body>) -> hyper::Result<Response<Body>> {
        async fn delay_error<T>(result: hyper::Result<T>) -> hyper::Result<T> {
            if result.is_err() {
                sleep(EXIT_TIMEOUT + LOG_TIMEOUT).await;
            }
            result
        }
        let response = delay_error(self.sender.clone().send_request(request).await).await?;
        Ok(response.map(|body| {
            // gRPC tells a response that has only headers by the end of the stream in the same frame.
            if body.is_end_stream() {
                Body::empty()
            } else {
                Body::new(StreamBody::new(BodyStream::new(body).then(delay_error)))
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_grpc_in_a_known_protocol_is_proxied() {
        let socket = Path::new("/tmp/plugin1");
        assert_eq!(parse_handshake(&handshake(6, socket)), Some((6, socket)));
        assert_eq!(parse_handshake("1|5|unix|/tmp/plugin1|grpc\n"), Some((5, socket)));
        for other in [
            "",
            "1|7|unix|/s|grpc|",
            "2|5|unix|/s|grpc|",
            "1|5|tcp|[::1]:1|grpc|",
            "1|5|unix|/s|netrpc|",
            "1|5|unix|/s|grpc|MIIC",
            "1|5|unix|/s|grpc||true",
        ] {
            assert_eq!(parse_handshake(other), None, "{other}");
        }
    }
}
