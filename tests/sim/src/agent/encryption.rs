//! The part of the handshake that agrees on a data key, and proves that the client has it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::cipher::Cipher;
use crate::Settings;
use crate::gateway::Session;
use crate::world::random_hex;

pub const ACTION: &str = "KMSEncryption";

pub struct Encryption {
    key_id: String,
    /// For the encryption context.
    random_challenge: Option<String>,
    /// What the client must decrypt, and encrypt again.
    secret: String,
}

impl Encryption {
    pub fn required_by(settings: &Settings) -> Option<Self> {
        Some(Self {
            key_id: settings.kms_key.clone()?,
            random_challenge: settings.kms_random_challenge.then(|| BASE64_STANDARD.encode(random_hex(16))),
            secret: random_hex(64),
        })
    }

    pub fn action(&self) -> Value {
        let mut parameters = json!({ "KMSKeyId": self.key_id });
        if let Some(challenge) = &self.random_challenge {
            parameters["Challenge"] = json!(challenge);
        }
        json!({ "ActionType": ACTION, "ActionParameters": parameters })
    }

    /// Has KMS decrypt the client's data key, which it does only under the context that it was made with.
    pub fn cipher(&self, session: &Session, result: &Value) -> Result<Cipher, String> {
        let mut context = BTreeMap::from([
            ("aws:ssm:SessionId".into(), session.id.clone()),
            ("aws:ssm:TargetId".into(), session.info().target),
        ]);
        if result["ChallengeAcknowledgement"] == true {
            let challenge = self.random_challenge.clone().ok_or("no challenge was there to acknowledge")?;
            context.insert("aws:ssm:RandomChallenge".into(), challenge);
        }
        let key = decode(&result["KMSCipherTextKey"])
            .and_then(|blob| session.world.data_keys.lock().get(&blob).cloned())
            .ok_or("the data key is not one that KMS made")?;
        if (&key.key_id, &key.context) != (&self.key_id, &context) {
            return Err(format!("the data key was made under {} for {:?}", key.key_id, key.context));
        }
        Cipher::new(&key.plaintext).ok_or("the data key is not 64 bytes".into())
    }

    pub fn challenge(&self, cipher: &Cipher) -> String {
        json!({ "Challenge": BASE64_STANDARD.encode(cipher.seal(self.secret.as_bytes())) }).to_string()
    }

    pub fn check_answer(&self, cipher: &Cipher, payload: &[u8]) -> Result<(), String> {
        let answer: Value = serde_json::from_slice(payload).unwrap_or_default();
        match decode(&answer["Challenge"]).and_then(|sealed| cipher.open(&sealed)) {
            Some(secret) if secret == self.secret.as_bytes() => Ok(()),
            _ => Err("the answer to the encryption challenge is wrong".into()),
        }
    }
}

fn decode(text: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.as_str()?).ok()
}
