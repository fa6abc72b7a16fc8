//! Hands out the ranges that have yet to be copied.

use std::cell::RefCell;
use std::ops::Range;

/// What every range starts at a multiple of. It is the block size with which `shell.sh` seeks.
const BLOCK: u64 = 64 << 10;
/// The longest range. Each session holds a few in memory, and each costs the target a few processes.
const MAX_RANGE: u64 = 512 << 10;

/// The ranges that nobody is copying.
pub struct RangeSchedule {
    /// The ranges in reverse order, so that the next one is popped.
    unclaimed: RefCell<Vec<Range<u64>>>,
    /// How many ranges may be on their way at once.
    concurrency: u64,
}

/// A range that someone is copying. Unless it is completed, dropping it hands it out again.
pub struct ClaimedRange<'a> {
    pub range: Range<u64>,
    schedule: &'a RangeSchedule,
}

impl RangeSchedule {
    /// Schedules those of `size` bytes that `journal` lacks. Each of its lines has a range's start and end.
    pub fn new(size: u64, journal: &[u8], concurrency: usize) -> Self {
        let journal = String::from_utf8_lossy(journal);
        let mut arrived: Vec<_> = journal.lines().filter_map(|line| parse_range(line, size)).collect();
        arrived.sort_unstable_by_key(|range| range.start);

        let mut missing = Vec::new();
        let mut next = 0;
        for range in arrived {
            if next < range.start {
                missing.push(next..range.start);
            }
            next = next.max(range.end);
        }
        if next < size {
            missing.push(next..size);
        }
        missing.reverse();
        Self { unclaimed: missing.into(), concurrency: concurrency as u64 }
    }

    /// The number of bytes that nobody is copying.
    pub fn unclaimed(&self) -> u64 {
        self.unclaimed.borrow().iter().map(|range| range.end - range.start).sum()
    }

    /// Claims the next range. Ranges shrink towards the end, so that all sessions finish together.
    pub fn claim(&self) -> Option<ClaimedRange<'_>> {
        let half_share = self.unclaimed() / self.concurrency / 2;
        let blocks = half_share.clamp(BLOCK, MAX_RANGE) / BLOCK;
        let mut unclaimed = self.unclaimed.borrow_mut();
        let Range { start, end } = unclaimed.pop()?;
        let split = end.min(start.saturating_add(blocks * BLOCK));
        if split < end {
            unclaimed.push(split..end);
        }
        Some(ClaimedRange { range: start..split, schedule: self })
    }
}

impl ClaimedRange<'_> {
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn complete(mut self) {
        self.range = 0..0;
    }
}

impl Drop for ClaimedRange<'_> {
    fn drop(&mut self) {
        if !self.range.is_empty() {
            let mut unclaimed = self.schedule.unclaimed.borrow_mut();
            let at = unclaimed.partition_point(|range| range.start > self.range.start);
            unclaimed.insert(at, self.range.clone());
        }
    }
}

/// Parses a line of a journal. One that was cut short, or is of other data, names no range that could have been copied.
fn parse_range(line: &str, size: u64) -> Option<Range<u64>> {
    let (start, end) = line.split_once(' ')?;
    let start = start.parse().ok()?;
    let end = end.parse().ok()?;
    let is_boundary = |at: u64| at == size || (at < size && at.is_multiple_of(BLOCK));
    if start < end && is_boundary(start) && is_boundary(end) { Some(start..end) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim_all(schedule: &RangeSchedule) -> Vec<(u64, u64)> {
        let claims: Vec<_> = std::iter::from_fn(|| schedule.claim()).collect();
        claims.iter().map(|claim| (claim.range.start, claim.range.end)).collect()
    }

    #[test]
    fn only_whole_lines_of_a_journal_count() {
        let journal = b"196608 200000\n65536 131072\n65536 131072\n0 655\n131072 0\n0 262144\nx\n";
        assert_eq!(claim_all(&RangeSchedule::new(200_000, journal, 1)), [(0, 65_536), (131_072, 196_608)]);
    }

    #[test]
    fn a_dropped_claim_is_handed_out_again() {
        let schedule = RangeSchedule::new(150_000, b"", 8);
        let first = schedule.claim().unwrap();
        let second = schedule.claim().unwrap();
        second.complete();
        drop(first);
        assert_eq!(claim_all(&schedule), [(0, 65_536), (131_072, 150_000)]);
    }
}
