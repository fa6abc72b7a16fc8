//! The option file that `mysql_config_editor` keeps, which MySQL's clients read last whatever else they are told.

use std::fs;
use std::path::{Path, PathBuf};

use aws_lc_rs::cipher::{
    AES_128, AES_128_KEY_LEN, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey,
};

use crate::base::os;

/// Returns the file's path and its text, if there is one.
pub fn read() -> Option<(PathBuf, Vec<u8>)> {
    let chosen = os::variable("MYSQL_TEST_LOGIN_FILE").map(PathBuf::from);
    let under_app_data = os::variable("APPDATA").map(|folder| Path::new(&folder).join("MySQL/.mylogin.cnf"));
    let path = chosen.or(under_app_data).or_else(|| os::in_home(Path::new(".mylogin.cnf")))?;
    let text = decrypt(&fs::read(&path).ok()?)?;
    Some((path, text))
}

/// Undoes the file's obfuscation. It has 4 unused bytes, 20 that fold into an AES key, and then each line by itself,
/// after its length.
fn decrypt(content: &[u8]) -> Option<Vec<u8>> {
    let (seed, mut rest) = content.get(4..)?.split_at_checked(20)?;
    let mut key = [0; AES_128_KEY_LEN];
    for (index, byte) in seed.iter().enumerate() {
        key[index % AES_128_KEY_LEN] ^= byte;
    }
    let key = PaddedBlockDecryptingKey::ecb_pkcs7(UnboundCipherKey::new(&AES_128, &key).ok()?).ok()?;
    let mut text = Vec::new();
    // A client, too, uses the lines that come before any damage.
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((line, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
        && let Ok(line) = key.decrypt(&mut line.to_vec(), DecryptionContext::None)
    {
        text.extend_from_slice(line);
        rest = after;
    }
    Some(text)
}
