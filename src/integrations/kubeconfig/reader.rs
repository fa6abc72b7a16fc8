//! Reading YAML into a tree, with a port of libyaml. kubectl's parser is another, and both take more than the standard
//! allows.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use libyaml_safer::{Event, EventData, Parser, ScalarStyle};

use super::yaml::{YamlContent, YamlNode};
use crate::base::os::SizeLimit;
use crate::base::panics;

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 1_000_000;

/// The first document of a text, which is all that kubectl reads.
pub struct FirstDocument {
    /// Its tree, or `None` if it has nothing but comments.
    pub root: Option<YamlNode>,
    /// The offset at which the rest of the text starts.
    pub end: usize,
}

/// How much has been read, with aliases expanded. They can make a small file enormous.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

/// A node, with the number of levels below it.
#[derive(Clone)]
struct Subtree {
    node: YamlNode,
    height: usize,
}

/// A builder of the tree from the parser's events.
struct TreeReader<'a> {
    parser: Parser<&'a [u8]>,
    /// The anchored nodes, each with its size.
    anchors: HashMap<String, (Subtree, Size)>,
    size: Size,
    /// The offset of the end of the text, if we added the line break of its last line.
    added_break: Option<u64>,
}

pub fn first_document(text: &str) -> Result<FirstDocument> {
    // The parser panics at a few oddities, such as a comma right after a tag. Those are faults of the file.
    panics::catch(|| read(text)).context("it is not YAML that can be parsed")?
}

fn read(text: &str) -> Result<FirstDocument> {
    // The parser needs the last line to be ended.
    let ended = if text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let is_cut_short = !text.trim_end_matches([' ', '\t']).ends_with(['\n', '\r']);
    let mut reader = TreeReader {
        parser: Parser::new(),
        anchors: HashMap::new(),
        size: Size::default(),
        added_break: if is_cut_short { Some(ended.len() as u64) } else { None },
    };
    reader.parser.set_input(ended.as_bytes());
    let Some(Subtree { node, .. }) = reader.node(0)? else {
        return Ok(FirstDocument { root: None, end: text.len() });
    };
    let end = text.len().min(reader.parser.parse()?.start_mark.index as usize);
    let root = if node.is_null() { None } else { Some(node) };
    Ok(FirstDocument { root, end })
}

impl TreeReader<'_> {
    /// Reads the next node, or gives `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Result<Option<Subtree>> {
        let Event { data, start_mark, end_mark, .. } = self.parser.parse()?;
        let line = start_mark.line as usize;
        let before = self.size;
        let mut height = 0;
        let (content, anchor, tag) = match data {
            EventData::StreamStart { .. } | EventData::DocumentStart { .. } => return self.node(depth),
            EventData::SequenceEnd
            | EventData::MappingEnd
            | EventData::DocumentEnd { .. }
            | EventData::StreamEnd => {
                return Ok(None);
            }
            EventData::Alias { anchor } => return self.expand_alias(&anchor, line, depth).map(Some),
            EventData::Scalar { value, style: ScalarStyle::Plain, anchor, tag, .. } => {
                (YamlContent::Plain(value.into()), anchor, tag)
            }
            EventData::Scalar { value, anchor, tag, .. } => {
                let has_added_break = self.added_break == Some(end_mark.index);
                let text = if has_added_break { value.strip_suffix('\n').unwrap_or(&value) } else { &value };
                (YamlContent::Text(text.into()), anchor, tag)
            }
            EventData::SequenceStart { anchor, tag, .. } => (self.list(depth, &mut height)?, anchor, tag),
            EventData::MappingStart { anchor, tag, .. } => (self.map(depth, &mut height)?, anchor, tag),
        };
        let node = YamlNode { content, line, tag: tag.map(Into::into) };
        let bytes = [node.text(), node.tag.as_deref()].into_iter().flatten().map(str::len).sum();
        self.grow(Size { nodes: 1, bytes })?;
        let subtree = Subtree { node, height };
        if let Some(anchor) = anchor {
            let size = Size { nodes: self.size.nodes - before.nodes, bytes: self.size.bytes - before.bytes };
            self.anchors.insert(anchor, (subtree.clone(), size));
        }
        Ok(Some(subtree))
    }

    fn expand_alias(&mut self, anchor: &str, line: usize, depth: usize) -> Result<Subtree> {
        let Some((mut subtree, size)) = self.anchors.get(anchor).cloned() else {
            bail!("the alias on line {} stands for nothing before it", line + 1);
        };
        check_depth(depth + subtree.height)?;
        self.grow(size)?;
        subtree.node.line = line;
        Ok(subtree)
    }

    fn list(&mut self, depth: usize, height: &mut usize) -> Result<YamlContent> {
        let mut items = Vec::new();
        while let Some(item) = self.child(depth, height)? {
            items.push(item);
        }
        Ok(YamlContent::List(items.into()))
    }

    fn map(&mut self, depth: usize, height: &mut usize) -> Result<YamlContent> {
        let mut pairs = Vec::new();
        while let Some(key) = self.child(depth, height)? {
            match self.child(depth, height)? {
                Some(value) if key.text().is_some() => pairs.push((key, value)),
                _ => bail!("the key on line {} is not text", key.line + 1),
            }
        }
        Ok(YamlContent::Map(pairs.into()))
    }

    /// Reads the next child of a node at `depth`, and raises that node's `height` to cover it.
    fn child(&mut self, depth: usize, height: &mut usize) -> Result<Option<YamlNode>> {
        check_depth(depth + 1)?;
        let Some(child) = self.node(depth + 1)? else { return Ok(None) };
        *height = (*height).max(child.height + 1);
        Ok(Some(child.node))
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
