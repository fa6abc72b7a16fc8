//! Changing a kubeconfig's text, and as little of it as possible.
//!
//! A change is made twice: to the tree, and to the lines that it concerns. If those lines then read as that
//! tree, they are kept, with the user's comments and layout. Otherwise the tree is written out afresh.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::reader::{FirstDocument, first_document};
use super::yaml::{Content, Node};

/// A kubeconfig's text, and the tree that it reads as.
pub struct Document {
    /// The text of the first YAML document.
    text: String,
    /// Whatever follows it, which kubectl ignores.
    rest: String,
    root: Node,
    is_json: bool,
    /// Whether a change could not be made in place.
    pub was_reformatted: bool,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let FirstDocument { root, end } = first_document(text)?;
        let (text, rest) = text.split_at_checked(end).context("its first document has no clear end")?;
        let Some(root) = root else {
            let root = Node::from(json!({
                "apiVersion": "v1", "clusters": [], "contexts": [], "current-context": "",
                "kind": "Config", "preferences": {}, "users": [],
            }));
            let comments = text.lines().filter(|line| line.trim_start().starts_with('#'));
            return Self::parse(
                &(comments.map(|line| format!("{line}\n")).collect::<String>()
                    + &root.to_yaml()
                    + "\n"
                    + &set_apart(rest)),
            );
        };
        ensure!(matches!(root.content, Content::Map(_)), "it is not a map of keys to values");
        for key in ["clusters", "contexts", "users"] {
            let is_list = |it: &Node| it.is_null() || matches!(it.content, Content::List(_));
            ensure!(root.get(key).is_none_or(is_list), "its `{key}` is not a list");
        }
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        Ok(Self { text: text.to_owned(), rest: set_apart(rest), root, is_json, was_reformatted: false })
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.text, self.rest)
    }

    /// Whether there is more after the first document than markers and comments.
    pub fn has_ignored_text(&self) -> bool {
        !self.rest.lines().all(is_filler)
    }

    pub fn entries(&self, list: &str) -> &[Node] {
        self.root.get(list).map_or(&[], Node::items)
    }

    /// Sets a key at the top level.
    pub fn set(&mut self, key: &str, value: impl Into<Node>) -> Result<()> {
        let pair = (Node::from(json!(key)), value.into());
        let lines = Node::from(Content::Map([pair.clone()].into())).to_yaml();
        let end = self.text.lines().count();
        let place = self.lines_of(key).unwrap_or(end..end);
        let edited = self.spliced(place, self.root.line, &lines);
        self.commit(pair, edited)
    }

    /// Adds an entry to a list, or replaces the one with its name.
    pub fn put(&mut self, list: &str, entry: Value) -> Result<()> {
        let old = self.entries(list);
        let index = old.iter().position(|it| it.get("name").and_then(Node::text) == entry["name"].as_str());
        let (entry, mut new) = (Node::from(entry), old.to_vec());
        match index {
            Some(index) => new[index] = entry.clone(),
            None => new.push(entry.clone()),
        }
        let (Some(first), Some(whole)) = (old.first(), self.lines_of(list)) else {
            return self.set(list, Content::List(new.into()));
        };
        let place = index.map_or(whole.end..whole.end, |index| {
            self.without_trailing_comments(
                old[index].line..old.get(index + 1).map_or(whole.end, |it| it.line),
            )
        });
        let edited = self.spliced(place, first.line, &Node::from(Content::List([entry].into())).to_yaml());
        self.commit((json!(list).into(), Content::List(new.into()).into()), edited)
    }

    fn commit(&mut self, (key, value): (Node, Node), edited: String) -> Result<()> {
        let mut pairs = self.root.pairs().to_vec();
        match key.text().and_then(|key| self.root.position(key)) {
            Some(index) => pairs[index].1 = value,
            None => pairs.push((key, value)),
        }
        let wanted = Node::from(Content::Map(pairs.into()));
        let yaml = wanted.to_yaml();
        let read = |text: &str| {
            let whole = first_document(text).ok().filter(|document| document.end == text.len())?;
            whole.root.filter(|root| root.to_yaml() == yaml)
        };
        (self.root, self.text) = match read(&edited).filter(|_| !self.is_json) {
            Some(root) => (root, edited),
            None => {
                self.was_reformatted |= !self.is_json;
                let rewritten = if self.is_json { wanted.to_json() } else { yaml.clone() };
                let root =
                    read(&rewritten).ok_or_else(|| anyhow::anyhow!("it can't be rewritten faithfully"))?;
                (root, rewritten + "\n")
            }
        };
        Ok(())
    }

    fn lines_of(&self, key: &str) -> Option<Range<usize>> {
        let mut keys = self.root.pairs()[self.root.position(key)?..].iter().map(|(key, _)| key);
        let start = keys.next()?.line;
        let end = keys.next().map_or_else(|| self.text.lines().count(), |next| next.line);
        Some(self.without_trailing_comments(start..end))
    }

    /// Leaves out trailing comments, which describe the next entry.
    fn without_trailing_comments(&self, range: Range<usize>) -> Range<usize> {
        let lines: Vec<_> = self.text.lines().skip(range.start).take(range.len()).collect();
        let last = lines.iter().rposition(|line| !is_filler(line));
        range.start..range.start + last.map_or(0, |last| last + 1)
    }

    /// The text with `new` at `place`, indented as the line `indent_like` is.
    fn spliced(&self, place: Range<usize>, indent_like: usize, new: &str) -> String {
        let ending = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let indent: String =
            self.text.lines().nth(indent_like).unwrap_or("").chars().take_while(|&it| it == ' ').collect();
        let before = self.text.lines().take(place.start).map(|line| format!("{line}{ending}"));
        let after = self.text.lines().skip(place.end).map(|line| format!("{line}{ending}"));
        before.chain(new.lines().map(|line| format!("{indent}{line}{ending}"))).chain(after).collect()
    }
}

/// Whether a line is blank, a comment or a document's marker.
fn is_filler(line: &str) -> bool {
    line.trim().starts_with('#') || ["", "---", "..."].contains(&line.trim())
}

/// What follows the first document, after a marker, so that no change can make it part of that document.
fn set_apart(rest: &str) -> String {
    let has_marker = rest.split_whitespace().next().is_none_or(|word| ["---", "..."].contains(&word));
    if has_marker { rest.to_owned() } else { format!("---\n{rest}") }
}
