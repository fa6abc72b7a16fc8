//! A copy from the target.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::concatenation::{Concatenation, Slice};
use super::digest::{Digest, Hasher};
use super::encoding::Encoding;
use super::listing::{Entry, Listing, remote_path};
use super::pool::{Payload, Pool};
use super::request::{BATCH, Request};
use super::server::{MAX_REPLY, Server};
use super::staging::{Destination, Staging};
use super::{Unfinished, source_changed, source_name, wrong_digest};
use crate::display::while_connecting;
use crate::os::{self, SizeLimit};

/// The content of the source's files, on its way into the staging folder.
struct Download {
    files: Concatenation<Entry>,
    staging: Staging,
}

/// Copies `source` to `destination`, and returns what it held.
pub async fn run(
    pool: &mut Pool<'_>,
    source: &str,
    destination: &Path,
    recursive: bool,
) -> Result<Arc<Listing>> {
    let list = || Request::new("list").args(recursive.then_some("-r"));
    pool.grow_for(0).await?;
    let server = while_connecting("Connecting", pool.take()).await?;
    let listed = while_connecting("Listing the source", fetch(&server, list())).await?;
    let (listing, listing_digest) = (Arc::new(Listing::parse(&listed, recursive)?), Digest::of(&listed));
    drop(listed);

    let name = source_name(source.split('/')).map_or(Some(".".into()), |name| os::file_name(name.as_bytes()));
    let destination = Destination::resolve(destination, name, listing.is_folder())?;

    pool.grow_for(listing.size()).await?;
    let hashing = pool.meanwhile(server.call(Request::new("digest")));
    let digest = Digest::parse(&while_connecting("Hashing the source", hashing).await?)?;
    pool.put_back(server);
    let shared = listing.clone();
    let download =
        Arc::new(pool.meanwhile(os::off_thread(move || Download::open(destination, &shared, digest))).await?);

    let unfinished = Unfinished::in_folder(download.staging.folder().display());
    pool.transfer(download.clone(), &download.staging.read_journal()).await?;

    let (server, shared) = (pool.take().await?, download.clone());
    let checks = async {
        tokio::join!(server.call(list().pipe("sha256sum")), os::off_thread(move || shared.digest()))
    };
    let (listed_again, arrived) = while_connecting("Verifying", checks).await;
    pool.put_back(server);
    let has_changed = Digest::parse(&listed_again?)? != listing_digest;
    if has_changed || arrived? != digest {
        unfinished.forget();
        download.staging.discard()?;
        bail!(if has_changed { source_changed() } else { wrong_digest() });
    }
    let shared = listing.clone();
    os::off_thread(move || download.staging.commit(&shared)).await?;
    unfinished.forget();
    Ok(listing)
}

/// Makes a request whose output may be long enough to be worth compressing.
async fn fetch(server: &Server, request: Request) -> Result<Vec<u8>> {
    let output = server.call(server.encoding.encode_reply(request)).await?;
    let output = server.encoding.decode(output, MAX_REPLY as u64)?;
    SizeLimit::mebibytes(MAX_REPLY as u64 >> 20)
        .check(output.len())
        .context("can't read the list of its files")?;
    Ok(output)
}

impl Download {
    fn open(destination: Destination, listing: &Listing, digest: Digest) -> Result<Self> {
        let mut files = Concatenation::new();
        listing.files.iter().for_each(|file| files.push(file.size, file.clone()));
        Ok(Self { files, staging: Staging::open(destination, listing, digest)? })
    }

    /// The digest of what has been written.
    fn digest(&self) -> Result<Digest> {
        let mut hasher = Hasher::new();
        self.files.parts().try_for_each(|file| hasher.add_file(&self.staging.path_of(file)))?;
        Ok(hasher.finish())
    }
}

impl Payload for Download {
    fn size(&self) -> u64 {
        self.files.size()
    }

    fn request(&self, range: Range<u64>, encoding: Encoding) -> Result<Request> {
        let name = |slice: &Slice<Entry>| remote_path(b".", &slice.part.path);
        let command = |run: &[Slice<Entry>]| match run {
            [one] => Request::new(&format!("slice {} {}", one.offset, one.len)).arg(name(one)),
            whole_files => Request::new("files").args(whole_files.iter().map(name)),
        };
        let slices: Vec<_> = self.files.slices(range).collect();
        let runs = slices.chunk_by(|a, b| a.is_whole && b.is_whole).flat_map(|run| run.chunks(BATCH));
        Ok(encoding.encode_reply(Request::all(&runs.map(command).collect::<Vec<_>>())))
    }

    fn accept(&self, range: Range<u64>, encoding: Encoding, output: Vec<u8>) -> Result<()> {
        let len = range.end - range.start;
        let bytes = encoding.decode(output, len).context("what the target sent is damaged")?;
        ensure!(bytes.len() as u64 == len, source_changed());
        let mut rest = &bytes[..];
        for Slice { part, offset, len, .. } in self.files.slices(range.clone()) {
            let (path, content) = (self.staging.path_of(part), rest.split_off(..len).unwrap_or_default());
            let written = File::options().write(true).open(&path).and_then(|mut file| {
                file.seek(SeekFrom::Start(offset))?;
                file.write_all(content)?;
                file.sync_data()
            });
            written.with_context(|| format!("can't write {}", path.display()))?;
        }
        self.staging.record(range).context("can't record what has arrived")
    }
}
