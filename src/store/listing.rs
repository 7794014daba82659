//! Streaming a list response, so that a large list costs no extra memory.

use std::fmt;
use std::io::BufReader;

use kube::Client;
use serde::Deserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use tokio_util::compat::FuturesAsyncReadCompatExt;
use tokio_util::io::SyncIoBridge;

use super::{Error, Result};

/// Passes each item of the requested list to `take`, on a thread that may block, until `take` returns false.
/// Returns the list's resource version.
pub async fn read<K: DeserializeOwned + 'static>(
    client: &Client,
    request: http::Request<Vec<u8>>,
    mut take: impl FnMut(K) -> bool + Send + 'static,
) -> Result<String> {
    let body = SyncIoBridge::new(Box::pin(client.request_stream(request).await?).compat());
    let read =
        move || serde_json::Deserializer::from_reader(BufReader::new(body)).deserialize_map(List(&mut take));
    let failed = |error: &dyn fmt::Display| Error::Unavailable(format!("a list has broken off: {error}"));
    tokio::task::spawn_blocking(read).await.map_err(|error| failed(&error))?.map_err(|error| failed(&error))
}

struct List<'a, K>(&'a mut dyn FnMut(K) -> bool);
struct Items<'a, K>(&'a mut dyn FnMut(K) -> bool);

impl<'de, K: DeserializeOwned> Visitor<'de> for List<'_, K> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> std::result::Result<String, A::Error> {
        let mut version = None;
        while let Some(field) = fields.next_key::<String>()? {
            match field.as_str() {
                "items" => fields.next_value_seed(Items(&mut *self.0))?,
                "metadata" => version = fields.next_value::<kube::core::ListMeta>()?.resource_version,
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        version.ok_or_else(|| A::Error::missing_field("resourceVersion"))
    }
}

impl<'de, K: DeserializeOwned> DeserializeSeed<'de> for Items<'_, K> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, items: D) -> std::result::Result<(), D::Error> {
        items.deserialize_seq(self)
    }
}

impl<'de, K: DeserializeOwned> Visitor<'de> for Items<'_, K> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("items")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !self.0(item) {
                return Err(A::Error::custom("nobody wants the rest"));
            }
        }
        Ok(())
    }
}
