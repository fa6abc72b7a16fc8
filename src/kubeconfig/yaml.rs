//! YAML as a tree that leaves scalars uninterpreted. kubectl reads YAML 1.1, where `yes` and `0123` mean other
//! things than in 1.2, so the only safe way to keep their meaning is to keep their spelling.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use serde_json::Value;

const MAX_DEPTH: usize = 64;
/// The most nodes that aliases may expand to. Aliases of aliases can make a small file enormous.
const MAX_NODES: usize = 1_000_000;

#[derive(Debug, Clone)]
pub struct Node {
    pub content: Content,
    /// The line on which the node starts in its source, counting from 0.
    pub line: usize,
    tag: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// A scalar that had no quotes, and so may be of any type.
    Plain(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Parses one document and expands its aliases. Gives `None` if there is nothing but comments.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let mut reader = Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), nodes: 0 };
        let mut documents = Vec::new();
        while let Some(document) = reader.node(0)? {
            documents.extend((!document.is_null()).then_some(document));
        }
        ensure!(documents.len() < 2, "it has more than one YAML document");
        Ok(documents.pop())
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.pairs().iter().find(|(it, _)| it.text() == Some(key)).map(|(_, value)| value)
    }

    pub fn pairs(&self) -> &[(Self, Self)] {
        if let Content::Map(pairs) = &self.content { pairs } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Plain(text) | Content::Text(text) = &self.content { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Plain(text) if ["", "~", "null", "Null", "NULL"].contains(&&**text))
    }

    /// Writes the tree in block style, laid out as kubectl does.
    pub fn to_yaml(&self) -> String {
        let tag = self.tag.as_ref().map(|tag| format!("{tag} ")).unwrap_or_default();
        let pair = |(key, value): &(Self, Self)| {
            let separator = match &value.content {
                Content::List(items) if !items.is_empty() => "\n",
                Content::Map(pairs) if !pairs.is_empty() => "\n  ",
                _ => " ",
            };
            format!("{}:{separator}{}", key.to_yaml(), value.to_yaml().replace('\n', separator))
        };
        match &self.content {
            Content::Plain(text) if text.is_empty() && tag.is_empty() => "null".into(),
            Content::Plain(text) if !text.contains('\n') => tag + text,
            Content::Text(text) if needs_no_quotes(text) => tag + text,
            Content::Plain(text) | Content::Text(text) => tag + &quoted(text),
            Content::List(items) if items.is_empty() => "[]".into(),
            Content::Map(pairs) if pairs.is_empty() => "{}".into(),
            Content::List(items) => {
                join(items.iter().map(|item| format!("- {}", item.to_yaml().replace('\n', "\n  "))), "\n")
            }
            Content::Map(pairs) => join(pairs.iter().map(pair), "\n"),
        }
    }

    /// Writes the tree as JSON, which is valid only if it was read from JSON.
    pub fn to_json(&self) -> String {
        let enclose = |open, inside: String, close| match inside.as_str() {
            "" => format!("{open}{close}"),
            _ => format!("{open}\n  {}\n{close}", inside.replace('\n', "\n  ")),
        };
        let pair = |(key, value): &(Self, Self)| format!("{}: {}", key.to_json(), value.to_json());
        match &self.content {
            Content::Plain(text) => text.clone(),
            Content::Text(text) => quoted(text),
            Content::List(items) => enclose('[', join(items.iter().map(Self::to_json), ",\n"), ']'),
            Content::Map(pairs) => enclose('{', join(pairs.iter().map(pair), ",\n"), '}'),
        }
    }
}

impl From<Content> for Node {
    fn from(content: Content) -> Self {
        Self { content, line: 0, tag: None }
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self::from(match value {
            Value::String(text) => Content::Text(text),
            Value::Array(items) => Content::List(items.into_iter().map(Self::from).collect()),
            Value::Object(pairs) => Content::Map(
                pairs.into_iter().map(|(key, it)| (Content::Text(key).into(), it.into())).collect(),
            ),
            other => Content::Plain(other.to_string()),
        })
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The anchored nodes, each with the number of nodes in it.
    anchors: HashMap<usize, (Node, usize)>,
    nodes: usize,
}

impl Reader<'_> {
    /// Reads the next node, or gives `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Result<Option<Node>> {
        ensure!(depth < MAX_DEPTH, "it is nested too deeply");
        let Some((event, span)) = self.parser.next().transpose()? else { return Ok(None) };
        let (line, nodes_before) = (span.start.line().saturating_sub(1), self.nodes);
        let (content, anchor, tag) = match event {
            Event::Nothing | Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {
                return self.node(depth);
            }
            Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
            Event::Alias(anchor) => {
                let (node, size) = self.anchors.get(&anchor).context("an alias stands for itself")?;
                self.nodes += size;
                ensure!(self.nodes < MAX_NODES, "its aliases stand for too much");
                return Ok(Some(Node { line, ..node.clone() }));
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, tag) => {
                (Content::Plain(text.into()), anchor, tag)
            }
            Event::Scalar(text, _, anchor, tag) => (Content::Text(text.into()), anchor, tag),
            Event::SequenceStart(anchor, tag) => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Content::List(items.collect::<Result<_>>()?), anchor, tag)
            }
            Event::MappingStart(anchor, tag) => {
                let mut pairs = Vec::new();
                while let Some(key) = self.node(depth + 1)? {
                    let (Some(_), Some(value)) = (key.text(), self.node(depth + 1)?) else {
                        bail!("the key on line {} is not text", key.line + 1)
                    };
                    pairs.push((key, value));
                }
                (Content::Map(pairs), anchor, tag)
            }
        };
        self.nodes += 1;
        let node = Node { content, line, tag: tag.as_deref().map(verbatim_tag) };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.nodes - nodes_before));
        }
        Ok(Some(node))
    }
}

fn verbatim_tag(tag: &Tag) -> String {
    format!("!<{}{}>", tag.handle, tag.suffix)
}

/// Whether `text`, unquoted, reads as the same string in every version of YAML.
fn needs_no_quotes(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.strip_prefix("--")
        .unwrap_or(text)
        .starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:+=@".contains(it))
        && !text.ends_with(':')
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword))
}

/// Quotes a string for both JSON and YAML, which refuses or folds some characters that JSON leaves bare.
fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}
