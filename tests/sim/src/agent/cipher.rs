//! The agent's half of a data key: AES-256-GCM, with the nonce in front.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

pub struct Cipher {
    outgoing: LessSafeKey,
    incoming: LessSafeKey,
}

impl Cipher {
    /// Gives `None` unless the key has 64 bytes.
    pub fn new(data_key: &[u8]) -> Option<Self> {
        let key = |half| UnboundKey::new(&AES_256_GCM, half).ok().map(LessSafeKey::new);
        let (outgoing, incoming) = data_key.split_at_checked(32)?;
        Some(Self { outgoing: key(outgoing)?, incoming: key(incoming)? })
    }

    pub fn seal(&self, plain: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = std::array::from_fn(|_| fastrand::u8(..));
        let mut sealed = plain.to_vec();
        self.outgoing
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed)
            .expect("a payload is small");
        [&nonce[..], &sealed].concat()
    }

    pub fn open(&self, payload: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = payload.split_first_chunk()?;
        let (nonce, mut sealed) = (Nonce::assume_unique_for_key(*nonce), sealed.to_vec());
        Some(self.incoming.open_in_place(nonce, Aad::empty(), &mut sealed).ok()?.to_vec())
    }
}
