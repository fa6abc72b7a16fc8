//! Parts laid end to end, so that many small files are copied in the same ranges as one large one.

use std::ops::Range;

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
        self.parts.push((self.size()..self.size().saturating_add(size), part));
    }

    pub fn slices(&self, range: Range<u64>) -> impl Iterator<Item = Slice<'_, Part>> {
        let first = self.parts.partition_point(|(place, _)| place.end <= range.start);
        let overlapping = self.parts[first..].iter().take_while(move |(place, _)| place.start < range.end);
        overlapping.filter(|(place, _)| !place.is_empty()).map(move |(place, part)| {
            let covered = place.start.max(range.start)..place.end.min(range.end);
            let (offset, len) = (covered.start - place.start, (covered.end - covered.start) as usize);
            Slice { part, offset, len, is_whole: covered == *place }
        })
    }
}
