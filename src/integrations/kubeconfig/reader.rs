//! Reading YAML into a tree, with a port of libyaml. kubectl's parser is another, and both take more than the standard
//! allows.

use std::collections::HashMap;
use std::panic;

use anyhow::{Context, Result, anyhow, bail, ensure};
use libyaml_safer::{Event, EventData, Parser, ScalarStyle};

use super::yaml::{Content, Node};
use crate::base::os::SizeLimit;

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 1_000_000;

/// The first document of a text, which is all that kubectl reads.
pub struct FirstDocument {
    /// Its tree, or `None` if it has nothing but comments.
    pub root: Option<Node>,
    /// The offset at which the rest of the text starts.
    pub end: usize,
}

/// How much has been read, with aliases expanded. They can make a small file enormous.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    /// The anchored nodes, each with its size and its height.
    anchors: HashMap<String, (Node, Size, usize)>,
    size: Size,
    /// The offset of the end of the text, if we added the line break of its last line.
    added_break: Option<u64>,
}

pub fn first_document(text: &str) -> Result<FirstDocument> {
    // The parser panics at a few oddities, such as a comma right after a tag. Those are faults of the file, and our
    // hook would take them for bugs.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(|| read(text));
    panic::set_hook(hook);
    outcome.unwrap_or_else(|_| Err(anyhow!("it is not YAML that can be parsed")))
}

fn read(text: &str) -> Result<FirstDocument> {
    // The parser needs the last line to be ended.
    let ended = if text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let is_cut_short = !text.trim_end_matches([' ', '\t']).ends_with(['\n', '\r']);
    let mut reader = Reader {
        parser: Parser::new(),
        anchors: HashMap::new(),
        size: Size::default(),
        added_break: is_cut_short.then_some(ended.len() as u64),
    };
    reader.parser.set_input(ended.as_bytes());
    let Some((root, _)) = reader.node(0)? else { return Ok(FirstDocument { root: None, end: text.len() }) };
    let end = text.len().min(reader.parser.parse()?.start_mark.index as usize);
    Ok(FirstDocument { root: (!root.is_null()).then_some(root), end })
}

impl Reader<'_> {
    /// Reads the next node and its height, or gives `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Result<Option<(Node, usize)>> {
        let Event { data, start_mark, end_mark, .. } = self.parser.parse()?;
        let (line, before, mut height) = (start_mark.line as usize, self.size, 0);
        let mut child = |reader: &mut Self| {
            check_depth(depth + 1)?;
            let Some((node, below)) = reader.node(depth + 1)? else { return Ok(None) };
            height = height.max(below + 1);
            anyhow::Ok(Some(node))
        };
        let (content, anchor, tag) = match data {
            EventData::StreamStart { .. } | EventData::DocumentStart { .. } => return self.node(depth),
            EventData::SequenceEnd
            | EventData::MappingEnd
            | EventData::DocumentEnd { .. }
            | EventData::StreamEnd => {
                return Ok(None);
            }
            EventData::Alias { anchor } => {
                let unknown = || format!("the alias on line {} stands for nothing before it", line + 1);
                let (node, size, height) = self.anchors.get(&anchor).with_context(unknown)?.clone();
                check_depth(depth + height)?;
                self.grow(size)?;
                return Ok(Some((Node { line, ..node }, height)));
            }
            EventData::Scalar { value, style: ScalarStyle::Plain, anchor, tag, .. } => {
                (Content::Plain(value.into()), anchor, tag)
            }
            EventData::Scalar { value, anchor, tag, .. } => {
                let has_added_break = self.added_break == Some(end_mark.index);
                let text = value.strip_suffix('\n').filter(|_| has_added_break).unwrap_or(&value);
                (Content::Text(text.into()), anchor, tag)
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                let items = std::iter::from_fn(|| child(self).transpose());
                (Content::List(items.collect::<Result<_>>()?), anchor, tag)
            }
            EventData::MappingStart { anchor, tag, .. } => {
                let mut pairs = Vec::new();
                while let Some(key) = child(self)? {
                    let (Some(_), Some(value)) = (key.text(), child(self)?) else {
                        bail!("the key on line {} is not text", key.line + 1)
                    };
                    pairs.push((key, value));
                }
                (Content::Map(pairs.into()), anchor, tag)
            }
        };
        let node = Node { content, line, tag: tag.map(Into::into) };
        let bytes = [node.text(), node.tag.as_deref()].into_iter().flatten().map(str::len).sum();
        self.grow(Size { nodes: 1, bytes })?;
        if let Some(anchor) = anchor {
            let size = Size { nodes: self.size.nodes - before.nodes, bytes: self.size.bytes - before.bytes };
            self.anchors.insert(anchor, (node.clone(), size, height));
        }
        Ok(Some((node, height)))
    }

    fn grow(&mut self, more: Size) -> Result<()> {
        self.size = Size { nodes: self.size.nodes + more.nodes, bytes: self.size.bytes + more.bytes };
        ensure!(
            self.size.nodes <= MAX_NODES,
            "with any aliases expanded, it has over {MAX_NODES} values, which is the limit"
        );
        SizeLimit::FILE.check(self.size.bytes).map_err(|error| anyhow!("with its aliases expanded, {error}"))
    }
}

fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, "it is nested over {MAX_DEPTH} deep, which is the limit");
    Ok(())
}
