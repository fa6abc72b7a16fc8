//! Reading input whose size is up to someone else. `docs/reference.md` lists the limits.

use std::io::{self, Read};

use tokio::io::{AsyncRead, AsyncReadExt};

/// The most bytes that an input may have. One with more fails with [`io::ErrorKind::FileTooLarge`], and the rest of it
/// is left unread.
#[derive(Clone, Copy)]
pub struct SizeLimit(u64);

impl SizeLimit {
    /// The limit on any file that has none of its own.
    pub const FILE: Self = Self::mebibytes(16);

    pub const fn kibibytes(count: u64) -> Self {
        Self(count << 10)
    }

    pub const fn mebibytes(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn read(self, source: impl Read) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        source.take(self.0 + 1).read_to_end(&mut content)?;
        self.check(content.len())?;
        Ok(content)
    }

    pub async fn read_async(self, source: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        source.take(self.0 + 1).read_to_end(&mut content).await?;
        self.check(content.len())?;
        Ok(content)
    }

    pub fn check(self, size: usize) -> io::Result<()> {
        if size as u64 <= self.0 {
            return Ok(());
        }
        let limit =
            if self.0 < 1 << 20 { format!("{} KiB", self.0 >> 10) } else { format!("{} MiB", self.0 >> 20) };
        Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over {limit}, which is the limit")))
    }
}
