//! What an upload sends: one file as it is, or else a tar archive that is never written out.

use std::io;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::content::LocalContent;
use crate::base::os::Mode;
use crate::remote::copy::concatenation::{Concatenation, Slice};
use crate::remote::copy::digest::{Digest, Hasher};
use crate::remote::copy::encoding::Encoding;
use crate::remote::copy::listing::{ListedEntry, Measured};
use crate::remote::copy::path::BytePath;
use crate::remote::copy::plan::Modes;
use crate::remote::copy::request::ShellRequest;
use crate::remote::copy::shell::ShellReply;
use crate::remote::copy::workers::{CopyPayload, RangeOutcome};

const TAR_BLOCK: u64 = 512;

/// The bytes that an upload sends.
pub struct Parcel {
    parts: Concatenation<LocalContent>,
    /// The digest of the archive's own bytes, if it is one.
    pub framing: Option<Digest>,
}

/// A parcel on its way into a staging folder on the target.
pub struct UploadPayload {
    pub parcel: Parcel,
    pub staging: BytePath,
}

impl Parcel {
    pub fn plain(content: LocalContent, file: &Measured) -> Self {
        let mut parts = Concatenation::new();
        parts.push(file.entry.size, content);
        Self { parts, framing: None }
    }

    pub fn archive(contents: Vec<LocalContent>, files: &[Measured], modes: Modes) -> Result<Self> {
        let mut parts = Concatenation::new();
        let mut hasher = Hasher::new();
        let mut push_framing = |parts: &mut Concatenation<_>, framing: Vec<u8>| {
            hasher.add(&framing);
            parts.push(framing.len() as u64, LocalContent::Bytes(framing));
        };
        let mut archive = tar::Builder::new(Vec::new());
        for (content, Measured { entry, .. }) in contents.into_iter().zip(files) {
            let mut header = header_for(entry, modes);
            let path = entry.place.under(Path::new(""));
            let path = path.with_context(|| format!("{} can't be named in an archive here", entry.place))?;
            archive.append_data(&mut header, path, io::empty())?;
            let padding = vec![0; (entry.size.next_multiple_of(TAR_BLOCK) - entry.size) as usize];
            // The builder holds the padding of the file before, and this file's header.
            let framing = std::mem::replace(archive.get_mut(), padding);
            push_framing(&mut parts, framing);
            parts.push(entry.size, content);
        }
        push_framing(&mut parts, archive.into_inner()?);
        Ok(Self { parts, framing: Some(hasher.finish()) })
    }
}

fn header_for(file: &ListedEntry, modes: Modes) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(file.size);
    header.set_mode(mode_in_archive(file, modes).bits());
    header.set_mtime(file.unix_time());
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// The mode that a file is unpacked with. That of a new file saves a `chmod`, but it must be read to be verified.
pub fn mode_in_archive(file: &ListedEntry, modes: Modes) -> Mode {
    modes.for_new(file).with(Mode::OWNER_READ)
}

impl CopyPayload for UploadPayload {
    fn size(&self) -> u64 {
        self.parcel.parts.size()
    }

    fn request(&self, range: Range<u64>, encoding: Encoding) -> Result<ShellRequest> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let mut rest = &mut bytes[..];
        for Slice { part, offset, len, .. } in self.parcel.parts.slices(range.clone()) {
            part.read_at(offset, rest.split_off_mut(..len).unwrap_or_default());
        }
        let mut input = encoding.encode(bytes)?;
        let put = ShellRequest::new("put")
            .arg(&self.staging)
            .arg(range.start.to_string())
            .arg(range.end.to_string())
            .arg(input.len().to_string())
            .arg(encoding.decoder());
        // The line break shows the script that the range is whole.
        input.push(b'\n');
        Ok(ShellRequest { input, ..put })
    }

    fn accept(&self, _: Range<u64>, _: Encoding, reply: ShellReply) -> Result<RangeOutcome> {
        reply.into_output()?;
        Ok(RangeOutcome::Whole)
    }
}
