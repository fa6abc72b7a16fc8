//! Lending an instance an SSH key, through EC2 Instance Connect.

use std::fs::File;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::json;

use super::Aws;
use super::api::ApiRequest;
use super::call::Repeat;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os::SizeLimit;
use crate::base::parse;

/// The most bytes that are read: several times the largest key that AWS takes.
const MAX_FILE_SIZE: SizeLimit = SizeLimit::kibibytes(16);

/// A key's type and its public half. Nothing else in its file is kept, so nothing else can be sent.
pub struct PublicKey(String);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SendSshPublicKey {
    success: bool,
}

impl PublicKey {
    /// Reads an OpenSSH public key. No error quotes the file, which may be a secret.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let name = path.display();
        let bytes = File::open(path)
            .and_then(|file| MAX_FILE_SIZE.read(file))
            .map_err(|error| Kind::Usage.because(format!("can't read the key {name}: {error}")))?;
        let text = parse::text_file(&bytes);
        if let Some(key) = Self::parse(&text) {
            return Ok(key);
        }
        let is_private = text.contains("PRIVATE KEY") || text.starts_with("PuTTY-User-Key-File");
        let what = if is_private { "a private key, and was not sent" } else { "not one OpenSSH public key" };
        Err(Kind::Usage
            .because(format!("{name} is {what}"))
            .hint("give the file that ends in .pub; `ssh-keygen -y -f PRIVATE_KEY` prints it"))
    }

    fn parse(text: &str) -> Option<Self> {
        let line = text.trim();
        if line.contains('\n') {
            return None;
        }
        let mut words = line.split_whitespace();
        let kind = words.next()?;
        let encoded = words.next()?;
        // The data of a public key begins by repeating its type.
        let start = [&(kind.len() as u32).to_be_bytes(), kind.as_bytes()].concat();
        let data = BASE64_STANDARD.decode(encoded).ok()?;
        if !data.starts_with(&start) {
            return None;
        }
        Some(Self(format!("{kind} {encoded}")))
    }
}

impl Aws {
    /// Sends the key to an instance, which then accepts it for 60 seconds.
    pub async fn push_key(&self, instance: &str, user: &str, key: &PublicKey) -> Result<(), Failure> {
        let failed = |failure: Failure| failure.context(format_args!("can't send the key to {instance}"));
        if !instance.starts_with("i-") {
            let failure = Kind::Usage.because("it is not an EC2 instance").caused_by(Cause::KeyNeedsInstance);
            return Err(failed(failure));
        }
        self.require_account().await?;
        let input = json!({ "InstanceId": instance, "InstanceOSUser": user, "SSHPublicKey": key.0 });
        let target = "AWSEC2InstanceConnectService.SendSSHPublicKey";
        let request = ApiRequest::json("ec2-instance-connect:SendSSHPublicKey", target, &input);
        let answer = self.call_api(request, Repeat::Briefly).await.map_err(failed)?;
        match serde_json::from_slice(&answer) {
            Ok(SendSshPublicKey { success: true }) => Ok(()),
            _ => Err(failed(Kind::Other.because("Instance Connect did not confirm it"))),
        }
    }
}
