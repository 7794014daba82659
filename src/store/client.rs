//! The connection to the API server.

use std::time::Duration;

use http::Uri;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceBuilder};

use super::retry;

/// A client whose calls all time out. Retries only calls that the server could not take; see [`retry`].
pub fn new(mut config: Config) -> kube::Result<Client> {
    config.connect_timeout = Some(Duration::from_secs(5));
    config.read_timeout = Some(Duration::from_secs(40));
    config.write_timeout = config.read_timeout;
    config.default_retry = false;
    let client = match config.proxy_url.clone() {
        None => client_with_transport(tcp(), config),
        Some(proxy) if matches!(proxy.scheme_str(), Some("socks5" | "socks5h")) => {
            client_with_transport(socks(&proxy)?, config)
        }
        Some(_) => Client::try_from(config),
    };
    client.map(retry::wrap)
}

/// kube's own connector leaves Nagle's algorithm on, so the first request on each connection waits 40 ms
/// for the end of the TLS handshake to be acknowledged.
fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp
}

/// kube's own connector ignores a user and password in the URL, and uses port 80 if the URL has no port.
fn socks(proxy: &Uri) -> kube::Result<SocksV5<HttpConnector>> {
    let address =
        format!("socks5://{}:{}", proxy.host().unwrap_or_default(), proxy.port_u16().unwrap_or(1080));
    let socks =
        SocksV5::new(Uri::try_from(address).map_err(|error| kube::Error::HttpError(error.into()))?, tcp());
    let Some((login, _)) = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@')) else {
        return Ok(socks);
    };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok(socks.with_auth(decode(user), decode(password)))
}

fn client_with_transport<C>(transport: C, config: Config) -> kube::Result<Client>
where
    C: Service<Uri, Response = TokioIo<TcpStream>> + Clone + Send + Sync + 'static,
    C::Future: Send,
    C::Error: std::error::Error + Send + Sync,
{
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(transport)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);

    let http = legacy::Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;
    use std::sync::{Arc, Mutex};

    use axum::Router;
    use http::StatusCode;
    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
    use tokio::net::TcpListener;

    use super::*;

    async fn listen() -> (TcpListener, SocketAddr) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        (listener, address)
    }

    /// Answers with `codes` in turn, and notes the body of each request.
    async fn server(codes: &'static [u16]) -> (SocketAddr, Arc<Mutex<Vec<String>>>) {
        let (listener, address) = listen().await;
        let bodies = Arc::new(Mutex::new(Vec::new()));
        let noted = bodies.clone();
        let answer = move |body: String| {
            let mut noted = noted.lock().unwrap();
            let code = StatusCode::from_u16(codes[noted.len()]).unwrap();
            noted.push(body);
            std::future::ready((code, "the server's words"))
        };
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
        (address, bodies)
    }

    /// A proxy that connects to `target`, whatever address is requested.
    async fn proxy(scheme: &'static str, login: &'static str, target: SocketAddr) -> Uri {
        let (listener, address) = listen().await;
        tokio::spawn(async move {
            loop {
                let mut client = BufReader::new(listener.accept().await.unwrap().0);
                if scheme == "http" {
                    while client.read_line(&mut String::new()).await.unwrap() > 2 {}
                    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                } else {
                    greet_as_socks(&mut client, !login.is_empty()).await;
                }
                let mut server = TcpStream::connect(target).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        });
        format!("{scheme}://{login}{address}").parse().unwrap()
    }

    async fn greet_as_socks(client: &mut BufReader<TcpStream>, needs_login: bool) {
        async fn counted(client: &mut BufReader<TcpStream>, skipped: usize) -> Vec<u8> {
            client.read_exact(&mut vec![0; skipped]).await.unwrap();
            let mut bytes = vec![0; client.read_u8().await.unwrap().into()];
            client.read_exact(&mut bytes).await.unwrap();
            bytes
        }
        let method = if needs_login { 2 } else { 0 };
        assert!(counted(client, 1).await.contains(&method));
        client.write_all(&[5, method]).await.unwrap();
        if needs_login {
            assert_eq!(counted(client, 1).await, b"me");
            assert_eq!(counted(client, 0).await, b"p@ss");
            client.write_all(&[1, 0]).await.unwrap();
        }
        assert_eq!(counted(client, 4).await, b"localhost");
        assert_eq!(client.read_u16().await.unwrap(), 1);
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
    }

    #[tokio::test]
    async fn a_failed_request_is_sent_again_whole_by_every_route() {
        let proxies = [("http", ""), ("socks5", ""), ("socks5h", "me:p%40ss@")];
        for route in [None].into_iter().chain(proxies.map(Some)) {
            for codes in [&[429, 503, 200][..], &[500; 4], &[500, 409], &[403]] {
                let (address, bodies) = server(codes).await;
                let mut config = Config::new(format!("http://{address}").parse().unwrap());
                if let Some((scheme, login)) = route {
                    // Only the proxy can reach this.
                    config.cluster_url = "http://localhost:1".parse().unwrap();
                    config.proxy_url = Some(proxy(scheme, login, address).await);
                }
                let request = http::Request::post("/").body(b"object".to_vec().into()).unwrap();
                let answer = new(config).unwrap().send(request).await.unwrap();
                assert_eq!(Some(&answer.status().as_u16()), codes.last(), "{route:?}");
                assert_eq!(answer.into_body().collect_bytes().await.unwrap(), "the server's words");
                assert_eq!(*bodies.lock().unwrap(), vec!["object"; codes.len()], "{route:?}");
            }
        }
    }
}
