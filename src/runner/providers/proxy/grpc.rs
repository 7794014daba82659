//! The little of gRPC that the proxy speaks itself: calls with one message each way.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use futures::stream;
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

const CONTENT_TYPE: &str = "application/grpc";
const STATUS: &str = "grpc-status";
const OK: &str = "0";
const UNIMPLEMENTED: &str = "12";
/// A message follows a byte that says whether it is compressed, and four for its length.
const PREFIX: usize = 5;

/// A response that has been read to its end.
pub struct Reply {
    headers: HeaderMap,
    data: Bytes,
    trailers: Option<HeaderMap>,
}

pub fn empty_request(method: &str) -> http::Result<Request<Body>> {
    Request::post(format!("http://provider{method}"))
        .header("content-type", CONTENT_TYPE)
        .header("te", "trailers")
        .body(frame(&[]).into())
}

fn frame(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

fn header(name: &'static str, value: &'static str) -> HeaderMap {
    HeaderMap::from_iter([(http::HeaderName::from_static(name), HeaderValue::from_static(value))])
}

impl Reply {
    pub fn new(message: &[u8]) -> Self {
        Self {
            headers: header("content-type", CONTENT_TYPE),
            data: frame(message),
            trailers: Some(header(STATUS, OK)),
        }
    }

    pub async fn read(response: Response<Body>) -> Result<Self, axum::Error> {
        let (head, body) = response.into_parts();
        let body = body.collect().await?;
        Ok(Self { headers: head.headers, trailers: body.trailers().cloned(), data: body.to_bytes() })
    }

    fn has_status(&self, code: &str) -> bool {
        // A response without a message has its status in the headers.
        self.trailers.as_ref().unwrap_or(&self.headers).get(STATUS).is_some_and(|status| status == code)
    }

    pub fn is_unimplemented(&self) -> bool {
        self.has_status(UNIMPLEMENTED)
    }

    /// `None` unless the call has succeeded, with one message that is not compressed.
    pub fn message(&self) -> Option<&[u8]> {
        let ([0, length @ ..], message) = self.data.split_first_chunk::<PREFIX>()? else { return None };
        (self.has_status(OK) && u32::from_be_bytes(*length) as usize == message.len()).then_some(message)
    }

    pub fn into_response(self) -> Response<Body> {
        let body = match self.trailers {
            Some(trailers) => {
                let frames = [Frame::data(self.data), Frame::trailers(trailers)];
                Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>))))
            }
            None => self.data.into(),
        };
        let mut response = Response::new(body);
        *response.headers_mut() = self.headers;
        response
    }
}
