//! Keyed digests.

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

/// A secret for making digests that reveal nothing about what was digested.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Key(pub String);

impl Key {
    /// 64 hexadecimal digits.
    #[expect(clippy::expect_used, reason = "neither step depends on the data")]
    pub fn digest(&self, value: &impl Serialize) -> String {
        let mut mac =
            Hmac::<Sha256>::new_from_slice(self.0.as_bytes()).expect("HMAC takes a key of any length");
        mac.update(&serde_json::to_vec(value).expect("our maps have string keys"));
        hex::encode(mac.finalize().into_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::run::inputs::Recipe;

    /// If this fails, upgrading the controller would run every Configuration again.
    #[test]
    fn a_recipe_is_digested_as_the_same_text_in_every_release() {
        let text = r#"{"engine":"opentofu","source":{"hcl":"m"},"variables":{"v":{"a":1.5,"b":null}},"env":{"E":"e"}}"#;
        let recipe: Recipe =
            serde_json::from_str(&text.replace(r#""a":1.5,"b":null"#, r#""b":null,"a":1.5"#)).unwrap();
        assert_eq!(serde_json::to_string(&recipe).unwrap(), text);
        assert_eq!(
            Key("key".into()).digest(&recipe),
            "520954d292ea8e783522a6ee7a4eaaee562303f9c77ca234cd09904c15d567e0"
        );
    }
}
