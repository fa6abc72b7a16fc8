//! Reads the provider's zips from a folder of release files.

use std::fs;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};

use super::{NAME, VERSION};
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

const SUMS: &str = "_SHA256SUMS";
const MAX_ZIP: os::SizeLimit = os::SizeLimit::mebibytes(256);

/// One platform's provider, which has matched its checksum.
pub struct Zip {
    pub platform: String,
    pub content: Vec<u8>,
}

/// Returns the name that Terraform expects of one platform's zip.
pub fn zip_name(platform: &str) -> String {
    format!("{}{VERSION}_{platform}.zip", prefix())
}

/// Reads every zip that the release's checksums list. One bad file fails them all, before anything is installed.
pub fn read(folder: &Path) -> Result<Vec<Zip>, Failure> {
    let path = folder.join(format!("{}{VERSION}{SUMS}", prefix()));
    let sums = read_sums(&path, folder)?;
    let mut zips = Vec::new();
    for (index, line) in sums.lines().enumerate() {
        if line.trim().is_empty() {
            continue;
        }
        let malformed =
            || bad_file(&path, format!("has no checksum of a file of this release on line {}", index + 1));
        let (sum, name) = line.split_once("  ").ok_or_else(malformed)?;
        let rest = name.strip_prefix(&format!("{}{VERSION}_", prefix())).ok_or_else(malformed)?;
        if rest != "manifest.json" {
            let platform = platform(rest).ok_or_else(malformed)?;
            zips.push(read_zip(folder, platform, sum)?);
        }
    }
    if zips.is_empty() {
        return Err(bad_file(&path, "lists no zips".into()));
    }
    Ok(zips)
}

fn read_sums(path: &Path, folder: &Path) -> Result<String, Failure> {
    let error = match os::read_file(path) {
        Ok(content) => return Ok(parse::text_file(&content)),
        Err(error) => error,
    };
    let Some(other) = other_version(folder) else {
        return Err(bad_file(path, format!("can't be read: {error}")));
    };
    Err(Kind::Usage
        .because(format!("{} holds version {other}, but this is version {VERSION}", folder.display()))
        .hint(format!("run this command with that release's ssm-tunnel, or download version {VERSION}")))
}

/// Returns the platform in `OS_ARCH.zip`. It becomes part of a path, so it may hold nothing else.
fn platform(name: &str) -> Option<&str> {
    let platform = name.strip_suffix(".zip")?;
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let (os, arch) = platform.split_once('_')?;
    if is_word(os) && is_word(arch) { Some(platform) } else { None }
}

fn read_zip(folder: &Path, platform: &str, sum: &str) -> Result<Zip, Failure> {
    let path = folder.join(zip_name(platform));
    let content = fs::File::open(&path).and_then(|file| MAX_ZIP.read(file));
    let content = content.map_err(|error| bad_file(&path, format!("can't be read: {error}")))?;
    if !hex::encode(digest(&SHA256, &content)).eq_ignore_ascii_case(sum) {
        return Err(bad_file(&path, "does not match its checksum".into()));
    }
    if !content.starts_with(b"PK\x03\x04") {
        return Err(bad_file(&path, "is not a zip".into()));
    }
    Ok(Zip { platform: platform.into(), content })
}

/// Returns the version of some other release whose checksums are in the folder.
fn other_version(folder: &Path) -> Option<String> {
    for entry in fs::read_dir(folder).ok()?.flatten() {
        if let Some(name) = entry.file_name().to_str()
            && let Some(rest) = name.strip_prefix(&prefix())
            && let Some(version) = rest.strip_suffix(SUMS)
            && version != VERSION
        {
            return Some(version.into());
        }
    }
    None
}

fn prefix() -> String {
    format!("terraform-provider-{NAME}_")
}

fn bad_file(path: &Path, problem: String) -> Failure {
    Kind::Usage.because(format!("{} {problem}", path.display())).hint(format!(
        "nothing was installed. Download all of the release's {}{VERSION}_* files into the folder",
        prefix()
    ))
}
