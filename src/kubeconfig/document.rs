//! Changing a kubeconfig's text, and as little of it as possible.
//!
//! A change is made twice: to the tree, and to the lines that it concerns. If those lines then read as that
//! tree, they are kept, with the user's comments and layout. Otherwise the tree is written out afresh.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::yaml::{Content, Node};

/// A kubeconfig's text, and the tree that it reads as.
pub struct Document {
    text: String,
    root: Node,
    is_json: bool,
    /// Whether a change could not be made in place.
    pub was_reformatted: bool,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let text = &crate::parse::text_file(text.as_bytes());
        let Some(root) = Node::parse(text)? else {
            let root = Node::from(json!({
                "apiVersion": "v1", "clusters": [], "contexts": [], "current-context": "",
                "kind": "Config", "preferences": {}, "users": [],
            }));
            let comments = text.lines().filter(|line| line.trim_start().starts_with('#'));
            return Self::parse(
                &(comments.map(|line| format!("{line}\n")).collect::<String>() + &root.to_yaml() + "\n"),
            );
        };
        ensure!(matches!(root.content, Content::Map(_)), "it is not a map of keys to values");
        for key in ["clusters", "contexts", "users", "current-context"] {
            let count = root.pairs().iter().filter(|(it, _)| it.text() == Some(key)).count();
            ensure!(count < 2, "it has `{key}` more than once");
        }
        for key in ["clusters", "contexts", "users"] {
            let is_list = |it: &Node| it.is_null() || matches!(it.content, Content::List(_));
            ensure!(root.get(key).is_none_or(is_list), "its `{key}` is not a list");
        }
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        Ok(Self { text: text.to_owned(), root, is_json, was_reformatted: false })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn entries(&self, list: &str) -> &[Node] {
        self.root.get(list).map_or(&[], Node::items)
    }

    /// Sets a key at the top level.
    pub fn set(&mut self, key: &str, value: impl Into<Node>) -> Result<()> {
        let pair = (Node::from(json!(key)), value.into());
        let lines = Node::from(Content::Map(vec![pair.clone()])).to_yaml();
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
            return self.set(list, Content::List(new));
        };
        let place = index.map_or(whole.end..whole.end, |index| {
            self.without_trailing_comments(
                old[index].line..old.get(index + 1).map_or(whole.end, |it| it.line),
            )
        });
        let edited = self.spliced(place, first.line, &Node::from(Content::List(vec![entry])).to_yaml());
        self.commit((json!(list).into(), Content::List(new).into()), edited)
    }

    fn commit(&mut self, (key, value): (Node, Node), edited: String) -> Result<()> {
        let mut pairs = self.root.pairs().to_vec();
        match pairs.iter_mut().find(|(it, _)| it.text() == key.text()) {
            Some((_, old)) => *old = value,
            None => pairs.push((key, value)),
        }
        let wanted = Node::from(Content::Map(pairs));
        let yaml = wanted.to_yaml();
        let read = |text: &str| Node::parse(text).ok().flatten().filter(|root| root.to_yaml() == yaml);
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
        let mut keys = self.root.pairs().iter().map(|(key, _)| key).skip_while(|it| it.text() != Some(key));
        let start = keys.next()?.line;
        let end = keys.next().map_or_else(|| self.text.lines().count(), |next| next.line);
        Some(self.without_trailing_comments(start..end))
    }

    /// Leaves out trailing comments, which describe the next entry.
    fn without_trailing_comments(&self, range: Range<usize>) -> Range<usize> {
        let lines: Vec<_> = self.text.lines().skip(range.start).take(range.len()).map(str::trim).collect();
        let last =
            lines.iter().rposition(|line| !line.starts_with('#') && !["", "---", "..."].contains(line));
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
