//! Data keys for encrypted sessions.

use aws_sdk_kms::Client;
use secrecy::SecretBox;

use super::Aws;
use crate::base::failure::{Failure, Kind};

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
        let keys = self.require_credentials_and_region().await.map_err(failed)?;
        let call = Client::new(&self.client_config("KMS", &keys))
            .generate_data_key()
            .key_id(key_id)
            .number_of_bytes(LEN as i32)
            .set_encryption_context(Some(
                context.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
            ));
        let output = match call.send().await {
            Ok(output) => output,
            Err(error) => return Err(failed(self.sdk_failure(&keys, "kms:GenerateDataKey", &error).await)),
        };
        let plaintext = output
            .plaintext
            .and_then(|key| key.as_ref().try_into().ok())
            .map(|key| SecretBox::new(Box::new(key)));
        let key = plaintext.zip(output.ciphertext_blob.map(|blob| blob.into_inner()));
        key.ok_or_else(|| failed(Kind::Other.because("KMS answered without a usable key")))
    }
}
