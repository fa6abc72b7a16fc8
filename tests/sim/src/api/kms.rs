//! KMS, where every key exists.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{ApiError, Dialect, answer_json, required};
use crate::Action;
use crate::server::{Request, Response};
use crate::world::{World, random_hex};

/// What a ciphertext blob stands for.
#[derive(Clone)]
pub struct DataKey {
    pub key_id: String,
    pub context: BTreeMap<String, String>,
    pub plaintext: Vec<u8>,
}

pub async fn answer(world: &World, request: &Request, operation: &str) -> Response {
    if operation != "GenerateDataKey" {
        return ApiError::unknown_operation(operation).response(Dialect::Json);
    }
    answer_json(world, request, Action::GenerateDataKey, |_, input| generate_data_key(world, input)).await
}

fn generate_data_key(world: &World, input: &Value) -> Result<Value, ApiError> {
    let length = input["NumberOfBytes"].as_u64().filter(|length| (1..=1024).contains(length));
    let length = length.ok_or_else(|| ApiError::invalid("NumberOfBytes must be from 1 to 1024"))?;
    let key = DataKey {
        key_id: required(input, "KeyId")?.into(),
        context: serde_json::from_value(input["EncryptionContext"].clone()).unwrap_or_default(),
        plaintext: (0..length).map(|_| fastrand::u8(..)).collect(),
    };
    let blob = random_hex(184).into_bytes();
    let output = json!({
        "KeyId": key.key_id,
        "Plaintext": BASE64_STANDARD.encode(&key.plaintext),
        "CiphertextBlob": BASE64_STANDARD.encode(&blob),
    });
    world.data_keys.lock().insert(blob, key);
    Ok(output)
}
