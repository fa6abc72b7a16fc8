//! The encryption of a session that has a KMS key: AES-256-GCM, with a nonce in front of each payload.

use aws_lc_rs::aead::{AES_256_GCM, Aad, MAX_TAG_LEN, NONCE_LEN, Nonce, RandomizedNonceKey};
use secrecy::{ExposeSecret, SecretBox};

/// How much longer a payload is once it is encrypted.
pub const OVERHEAD: usize = NONCE_LEN + MAX_TAG_LEN;

/// A data key, as KMS's `GenerateDataKey` returns it.
pub struct DataKey {
    /// A key for each direction.
    pub plaintext: SecretBox<[u8; Self::LEN]>,
    /// The same keys encrypted under the KMS key, for the agent to take to KMS itself.
    pub ciphertext: Vec<u8>,
}

impl DataKey {
    pub const LEN: usize = 64;
}

/// The two halves of a data key, ready for use.
#[derive(Debug)]
pub struct Cipher {
    from_agent: RandomizedNonceKey,
    to_agent: RandomizedNonceKey,
}

impl Cipher {
    pub fn new(key: &DataKey) -> Self {
        let (from_agent, to_agent) = key.plaintext.expose_secret().split_at(DataKey::LEN / 2);
        let key = |half| RandomizedNonceKey::new(&AES_256_GCM, half).expect("each half is 256 bits");
        Self { from_agent: key(from_agent), to_agent: key(to_agent) }
    }

    pub fn encrypt(&self, mut data: Vec<u8>) -> Vec<u8> {
        let nonce =
            self.to_agent.seal_in_place_append_tag(Aad::empty(), &mut data).expect("a payload is small");
        [&nonce.as_ref()[..], &data].concat()
    }

    /// Decrypts a payload. Gives `None` unless it was encrypted with this key, and is intact.
    pub fn decrypt(&self, payload: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = payload.split_first_chunk::<NONCE_LEN>()?;
        let mut data = sealed.to_vec();
        let plaintext = self.from_agent.open_in_place(Nonce::from(nonce), Aad::empty(), &mut data).ok()?;
        let len = plaintext.len();
        data.truncate(len);
        Some(data)
    }
}
