//! Data keys for encrypted sessions.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::SecretBox;
use serde::Deserialize;
use serde_json::json;

use super::api::{ApiRequest, from_json};
use super::call::Repeat;
use super::{Aws, Secret};
use crate::base::failure::{Failure, Kind};

/// The answer to `GenerateDataKey`. Both keys are in base64.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GenerateDataKey {
    plaintext: Secret,
    ciphertext_blob: String,
}

impl Aws {
    /// Returns a new key in the clear, and the same encrypted under `key_id` and bound to `context`.
    pub async fn generate_data_key<const LEN: usize>(
        &self,
        key_id: &str,
        context: &[(&str, &str)],
    ) -> Result<(SecretBox<[u8; LEN]>, Vec<u8>), Failure> {
        let failed = |failure: Failure| {
            failure.context(format_args!("it must be encrypted with the KMS key {key_id}"))
        };
        let context: BTreeMap<&str, &str> = context.iter().copied().collect();
        let input = json!({ "KeyId": key_id, "NumberOfBytes": LEN, "EncryptionContext": context });
        let request = ApiRequest::json("kms:GenerateDataKey", "TrentService.GenerateDataKey", &input);
        let answer = self.call_api(request, Repeat::Briefly).await.map_err(failed)?;
        let answer: GenerateDataKey = from_json("GenerateDataKey", &answer).map_err(failed)?;
        answer.decode().ok_or_else(|| failed(Kind::Other.because("KMS answered without a usable key")))
    }
}

impl GenerateDataKey {
    fn decode<const LEN: usize>(&self) -> Option<(SecretBox<[u8; LEN]>, Vec<u8>)> {
        let plaintext = BASE64_STANDARD.decode(self.plaintext.expose()).ok()?;
        let key = SecretBox::new(plaintext.try_into().ok()?);
        let ciphertext = BASE64_STANDARD.decode(&self.ciphertext_blob).ok()?;
        Some((key, ciphertext))
    }
}
