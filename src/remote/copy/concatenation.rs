//! Parts laid end to end, so that many small files are copied in the same ranges as one large one.

use std::ops::Range;

/// A sequence of parts that is addressed as one run of bytes.
pub struct Concatenation<Part> {
    /// Each part, and where it lies.
    parts: Vec<(Range<u64>, Part)>,
}

/// What a range covers of one part.
pub struct Slice<'a, Part> {
    pub part: &'a Part,
    /// Where it starts within the part.
    pub offset: u64,
    pub len: usize,
    pub is_whole: bool,
}

impl<Part> Concatenation<Part> {
    pub fn new() -> Self {
        Self { parts: Vec::new() }
    }

    pub fn size(&self) -> u64 {
        self.parts.last().map_or(0, |(place, _)| place.end)
    }

    pub fn push(&mut self, size: u64, part: Part) {
        let start = self.size();
        self.parts.push((start..start.saturating_add(size), part));
    }

    /// Returns what `range` covers of each part, in order. Empty parts are left out.
    pub fn slices(&self, range: Range<u64>) -> Vec<Slice<'_, Part>> {
        let first = self.parts.partition_point(|(place, _)| place.end <= range.start);
        let mut slices = Vec::new();
        for (place, part) in &self.parts[first..] {
            if place.start >= range.end {
                break;
            }
            if place.is_empty() {
                continue;
            }
            let covered = place.start.max(range.start)..place.end.min(range.end);
            slices.push(Slice {
                part,
                offset: covered.start - place.start,
                len: (covered.end - covered.start) as usize,
                is_whole: covered == *place,
            });
        }
        slices
    }
}
