//! Our own formats: versioned, gzipped JSON under one key of a Secret.

use std::io::{self, Read};

use flate2::bufread::GzDecoder;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Error, Result, objects};
use crate::api::json::count_values;
use crate::api::names::ObjectName;
use crate::model::data;
use crate::model::gzip::gzip;
use crate::model::run::inputs::Inputs;
use crate::model::run::record::{KeptOutputs, Record};
use crate::model::state::tfstate::MAX_OUTPUT_COUNT;

/// Stops a small Secret from unpacking into all of the controller's memory.
const MAX_UNPACKED: u64 = 8 * 1024 * 1024;

#[derive(Deserialize, Serialize)]
struct Envelope<T> {
    version: u32,
    content: T,
}

pub trait Document: Serialize + DeserializeOwned {
    const KEY: &'static str;
    /// The Secret's type. A type is immutable, so no connection Secret can pose as one of these documents.
    const TYPE: &'static str;
    /// Raised, with a migration, when an older release would misread the format.
    const VERSION: u32;

    /// For a document that a tenant can write: whether decoding this text would take too much memory.
    fn is_too_large(_json: &str) -> bool {
        false
    }

    fn pack(&self) -> io::Result<Vec<u8>> {
        let json = serde_json::to_vec(&Envelope { version: Self::VERSION, content: self })?;
        if json.len() as u64 > MAX_UNPACKED {
            return Err(io::Error::other("it would be too large to be read back"));
        }
        gzip(&json)
    }

    fn to_secret(&self, metadata: ObjectMeta) -> Result<Secret> {
        let unusable =
            |error| Error::Unusable(ObjectName::of(&metadata), format!("cannot be written: {error}"));
        let packed = self.pack().map_err(unusable)?;
        Ok(objects::secret(metadata, Self::TYPE, Self::KEY, packed))
    }

    fn from_secret(secret: &Secret) -> Result<Self> {
        let unusable = |why: String| Error::Unusable(ObjectName::of(&secret.metadata), why);
        // The decoder's own message could quote the content.
        let damaged = || unusable(format!("does not hold a readable {}", Self::KEY));
        let packed =
            if secret.type_.as_deref() == Some(Self::TYPE) { data::bytes(secret, Self::KEY) } else { None };
        let mut json = Vec::new();
        GzDecoder::new(packed.ok_or_else(damaged)?)
            .take(MAX_UNPACKED)
            .read_to_end(&mut json)
            .map_err(|_| damaged())?;
        let envelope: Envelope<&serde_json::value::RawValue> =
            serde_json::from_slice(&json).map_err(|_| damaged())?;
        if envelope.version != Self::VERSION {
            return Err(unusable(format!("has format version {}; upgrade the controller", envelope.version)));
        }
        if Self::is_too_large(envelope.content.get()) {
            return Err(damaged());
        }
        serde_json::from_str(envelope.content.get()).map_err(|_| damaged())
    }
}

impl Document for Inputs {
    const KEY: &'static str = "inputs";
    const TYPE: &'static str = "terraform.core.oam.dev/inputs";
    const VERSION: u32 = 1;
}

impl Document for KeptOutputs {
    const KEY: &'static str = "outputs";
    const TYPE: &'static str = "terraform.core.oam.dev/outputs";
    const VERSION: u32 = 1;
}

impl Document for Record {
    const KEY: &'static str = "record";
    const TYPE: &'static str = "terraform.core.oam.dev/record";
    const VERSION: u32 = 1;

    /// The value of an output is at depth 4, and stays text.
    fn is_too_large(json: &str) -> bool {
        count_values(json, 4) > 4 * MAX_OUTPUT_COUNT
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::{Value, json};

    use super::*;
    use crate::model::ledger::Ledger;
    use crate::model::notification::Notification;
    use crate::model::run::history::PastRun;
    use crate::model::run::review::Review;
    use crate::store::ledger::LedgerV1;

    fn stored<D: Document>(json: &str) -> Secret {
        objects::secret(ObjectMeta::default(), D::TYPE, D::KEY, gzip(json.as_bytes()).unwrap())
    }

    fn assert_round_trips<D: Document>(fixture: &str) {
        let json = std::fs::read_to_string(format!("tests/formats/{fixture}.json")).unwrap();
        let read = serde_json::to_value(D::from_secret(&stored::<D>(&json)).unwrap()).unwrap();
        assert_eq!(read, serde_json::from_str::<serde_json::Value>(&json).unwrap()["content"], "{fixture}");
    }

    #[test]
    fn every_stored_format_opens_whole() {
        assert_round_trips::<LedgerV1>("ledger-1");
        assert_round_trips::<Inputs>("inputs-1");
        assert_round_trips::<Record>("record-1");
        assert_round_trips::<KeptOutputs>("outputs-1");
        assert_round_trips::<crate::model::set::ledger::SetLedger>("set-ledger-1");
    }

    #[test]
    fn the_formats_that_are_plain_json_open_whole() {
        fn check<T: Serialize + DeserializeOwned>(fixture: &str) {
            let text = std::fs::read_to_string(format!("tests/formats/{fixture}.json")).unwrap();
            let stored: Value = serde_json::from_str(&text).unwrap();
            assert_eq!(json!(T::deserialize(&stored).unwrap()), stored, "{fixture}");
        }
        check::<crate::model::plan::Diff>("diff-1");
        check::<crate::model::run::progress::RunProgress>("progress-1");
        check::<crate::model::set::member::MemberRecord>("member-1");
    }

    /// `tests/formats/0.2.0` has what that release stored for Configurations in every condition.
    #[test]
    fn what_an_earlier_release_stored_is_written_back_as_it_was() {
        fn plain<T: Serialize + DeserializeOwned>(json: &str) -> Value {
            json!(serde_json::from_str::<T>(json).unwrap())
        }
        fn document<D: Document>(document: D) -> Value {
            json!({"version": D::VERSION, "content": document})
        }
        let mut kinds = BTreeSet::new();
        for file in std::fs::read_dir("tests/formats/0.2.0").unwrap().map(|entry| entry.unwrap()) {
            let name = file.file_name().into_string().unwrap();
            let json = std::fs::read_to_string(file.path()).unwrap();
            let kind = name.split('-').next().unwrap();
            let written = match kind {
                "ledger" => document(LedgerV1::from(Ledger::from(
                    LedgerV1::from_secret(&stored::<LedgerV1>(&json)).unwrap(),
                ))),
                "inputs" => document(Inputs::from_secret(&stored::<Inputs>(&json)).unwrap()),
                "record" => document(Record::from_secret(&stored::<Record>(&json)).unwrap()),
                "outputs" => document(KeptOutputs::from_secret(&stored::<KeptOutputs>(&json)).unwrap()),
                "run" => plain::<PastRun>(&json),
                "rejection" => plain::<Review>(&json),
                "message" => plain::<Notification>(&json),
                // The plugin tests this format.
                "backup" => continue,
                _ => panic!("{name} is of no known format"),
            };
            assert_eq!(written, serde_json::from_str::<Value>(&json).unwrap(), "{name}");
            kinds.insert(kind.to_owned());
        }
        assert_eq!(kinds.len(), 7);
    }

    #[test]
    fn a_later_format_is_refused_rather_than_misread() {
        let error =
            Record::from_secret(&stored::<Record>(r#"{"version": 2, "content": {"run": "a"}}"#)).unwrap_err();
        assert!(error.to_string().contains("format version 2"), "{error}");
    }

    #[test]
    fn a_record_of_countless_entries_is_refused() {
        let record = |count| {
            let plan = crate::api::Plan { addresses: vec![String::new(); count], ..Default::default() };
            Record { plan: Some(plan), ..Record::default() }.to_secret(ObjectMeta::default()).unwrap()
        };
        assert!(Record::from_secret(&record(20)).is_ok() && Record::from_secret(&record(1_000_000)).is_err());
    }

    #[test]
    fn a_secret_of_another_type_is_not_ours() {
        let mut secret = Record::default().to_secret(ObjectMeta::default()).unwrap();
        assert!(Record::from_secret(&secret).is_ok());
        secret.type_ = Some("Opaque".into());
        assert!(Record::from_secret(&secret).is_err());
    }
}
