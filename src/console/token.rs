//! Signing in on loopback. A link has a token that works once, and the page trades it for a secret.
//!
//! The secret is not a cookie, since a browser would send a cookie to every other server on this machine too.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use subtle::ConstantTimeEq;

pub struct Token {
    pub token: String,
    is_used: AtomicBool,
    secret: String,
}

impl Token {
    pub fn new() -> io::Result<Self> {
        let random = || {
            let mut bytes = [0; 24];
            getrandom::fill(&mut bytes)
                .map(|()| hex::encode(bytes))
                .map_err(|error| io::Error::other(error.to_string()))
        };
        Ok(Self { token: random()?, is_used: AtomicBool::new(false), secret: random()? })
    }

    pub fn trade(&self, token: &str) -> Option<&str> {
        let is_right = bool::from(token.as_bytes().ct_eq(self.token.as_bytes()));
        (is_right && !self.is_used.swap(true, Ordering::Relaxed)).then_some(&self.secret)
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(AUTHORIZATION).and_then(|header| header.as_bytes().strip_prefix(b"Bearer "));
        given.is_some_and(|bearer| bearer.ct_eq(self.secret.as_bytes()).into())
    }
}
