//! A copy to the target.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{self, Path};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::digest::Digest;
use super::encoding::Encoding;
use super::listing::{Entry, Listing, remote_path};
use super::pool::{Payload, Pool};
use super::request::{BATCH, Request};
use super::source::Source;
use super::{Unfinished, source_changed, source_name, wrong_digest};
use crate::display::while_connecting;
use crate::os;

/// A source on its way into a staging folder on the target. The paths are the target's.
struct Upload {
    source: Arc<Source>,
    staging: Vec<u8>,
    destination: Vec<u8>,
    destination_is_new: bool,
}

/// Copies `root`, whose content is `listing`, to the pool's path.
pub async fn run(pool: &mut Pool<'_>, root: &Path, listing: &Listing) -> Result<()> {
    let source = Arc::new(Source::new(root, listing)?);
    while_connecting("Connecting", pool.grow_for(source.size())).await?;
    let shared = source.clone();
    let preparing =
        async { tokio::try_join!(os::off_thread(move || shared.digest()), async { Ok(pool.take().await?) }) };
    let (digest, server) = while_connecting("Connecting", preparing).await?;

    let has_name = source_name(root.to_string_lossy().split(path::is_separator)).is_some();
    let name = root.file_name().filter(|_| has_name).map_or(&b"."[..], |name| name.as_encoded_bytes());
    let stage = Request::new(if listing.is_folder() { "stage folder" } else { "stage file" });
    let staged = pool.meanwhile(server.call(stage.arg(name).arg(digest.to_string()))).await?;
    pool.put_back(server);
    let [destination, new, staging, journal] = staged.split(|&byte| byte == 0).collect::<Vec<_>>()[..] else {
        bail!("the target's answer is malformed");
    };
    let destination_is_new = !new.is_empty();
    let upload = Arc::new(Upload {
        source,
        staging: staging.into(),
        destination: destination.into(),
        destination_is_new,
    });

    let unfinished =
        Unfinished::in_folder(format_args!("{} on the target", String::from_utf8_lossy(staging)));
    pool.transfer(upload.clone(), journal).await?;

    let (server, root) = (pool.take().await?, root.to_owned());
    let checks = async {
        tokio::join!(
            server.call(upload.command("verify")),
            os::off_thread(move || Listing::read(&root, true))
        )
    };
    let (arrived, listed_again) = while_connecting("Verifying", checks).await;
    let has_changed = listed_again? != *listing;
    if has_changed || Digest::parse(&arrived?)? != digest {
        unfinished.forget();
        server.call(upload.command("discard")).await?;
        bail!(if has_changed { source_changed() } else { wrong_digest() });
    }
    for commands in upload.commit(listing).chunks(BATCH) {
        while_connecting("Finishing", server.call(Request::all(commands))).await?;
    }
    unfinished.forget();
    pool.put_back(server);
    Ok(())
}

impl Upload {
    fn command(&self, function: &str) -> Request {
        Request::new(function).arg(&self.staging)
    }

    /// The commands that give the copy its final name in one step or, in a folder that exists, in one for each file.
    fn commit(&self, listing: &Listing) -> Vec<Request> {
        let [data, tree] = ["data", "tree"].map(|name| remote_path(&self.staging, name.as_ref()));
        let rename = |from| Request::new("rename").args([from, &self.destination]);
        if !listing.is_folder() {
            return vec![stamp(&data, &listing.files[0]), rename(&data), self.command("discard")];
        }
        let root = if self.destination_is_new { &tree } else { &self.destination };
        let make = |folders: &[Entry]| {
            Request::new("mkdir -p").args(folders.iter().map(|it| remote_path(root, &it.path)))
        };

        let mut commands = Vec::from_iter((!listing.files.is_empty()).then(|| self.command("unpack")));
        commands.extend(listing.folders.chunks(BATCH).map(make));
        commands.extend(if self.destination_is_new {
            vec![rename(&tree)]
        } else {
            merge(&tree, root, listing)
        });
        commands.push(self.command("discard"));
        commands
            .extend(listing.folders_to_stamp(self.destination_is_new).map(|it| stamp(&self.destination, it)));
        commands
    }
}

/// The commands that move each file from one tree to the same place in another.
fn merge(from: &[u8], to: &[u8], listing: &Listing) -> Vec<Request> {
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for (folder, name) in
        listing.files.iter().filter_map(|file| file.path.parent().zip(file.path.file_name()))
    {
        by_folder.entry(folder).or_default().push(remote_path(b".", name.as_ref()));
    }
    let mut commands = Vec::new();
    for (folder, names) in by_folder {
        let places = [from, to].map(|root| remote_path(root, folder));
        commands.extend(names.chunks(BATCH).map(|names| Request::new("move").args(&places).args(names)));
    }
    commands
}

fn stamp(root: &[u8], entry: &Entry) -> Request {
    Request::new(&format!("stamp {:o} {}", entry.mode.bits(), entry.unix_time()))
        .arg(remote_path(root, &entry.path))
}

impl Payload for Upload {
    fn size(&self) -> u64 {
        self.source.size()
    }

    fn request(&self, range: Range<u64>, encoding: Encoding) -> Result<Request> {
        let mut input = encoding.encode(self.source.read(range.clone())?)?;
        let numbers = [range.start, range.end, input.len() as u64].map(|number| number.to_string());
        input.push(b'\n');
        Ok(Request { input, ..self.command("put").args(numbers).arg(encoding.decoder()) })
    }

    fn accept(&self, _: Range<u64>, _: Encoding, _: Vec<u8>) -> Result<()> {
        Ok(())
    }
}
