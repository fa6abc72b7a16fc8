//! Times of expiry, as AWS's tools write them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use chrono::{DateTime, FixedOffset};

/// The end of the year 9999, after which RFC 3339 has no way to write a time.
const LAST_SECOND: i64 = 253_402_300_799;

/// Parses a time with its zone, in RFC 3339 or in the looser forms that programs write: with a space for the `T`, no
/// colon in the offset, or `UTC` for it.
pub fn parse_time(text: &str) -> Option<SystemTime> {
    let seconds = text.parse::<DateTime<FixedOffset>>().ok()?.timestamp();
    Some(UNIX_EPOCH + Duration::from_secs(seconds.clamp(0, LAST_SECOND).cast_unsigned()))
}

/// Formats a time in the one form that every AWS tool reads.
pub fn format_time(time: SystemTime) -> String {
    let latest = UNIX_EPOCH + Duration::from_secs(LAST_SECOND.cast_unsigned());
    humantime::format_rfc3339_seconds(time.clamp(UNIX_EPOCH, latest)).to_string()
}
