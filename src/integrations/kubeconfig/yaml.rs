//! YAML as a tree that leaves scalars uninterpreted. kubectl reads YAML 1.1, where `yes` and `0123` mean other
//! things than in 1.2, so the only safe way to keep their meaning is to keep their spelling.

use std::rc::Rc;

use serde_json::Value;

/// A value. Clones share their content, so an alias costs no memory.
#[derive(Debug, Clone)]
pub struct Node {
    pub content: Content,
    /// The line on which the node starts in its source, counting from 0.
    pub line: usize,
    pub tag: Option<Rc<str>>,
}

#[derive(Debug, Clone)]
pub enum Content {
    /// A scalar that had no quotes, and so may be of any type.
    Plain(Rc<str>),
    Text(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
}

impl Node {
    /// A key's value as kubectl reads it: the last one, which may be in a map that is merged in with `<<`.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.pairs().iter().rev().find_map(|pair| Self::supplied_by(pair, key))
    }

    /// The position of the pair that gives a key its value, unless that is merged in.
    pub fn position(&self, key: &str) -> Option<usize> {
        let index = self.pairs().iter().rposition(|pair| Self::supplied_by(pair, key).is_some())?;
        (self.pairs()[index].0.text() == Some(key)).then_some(index)
    }

    fn supplied_by<'a>((name, value): &'a (Self, Self), key: &str) -> Option<&'a Self> {
        match &name.content {
            Content::Plain(text) if &**text == "<<" => {
                value.get(key).or_else(|| value.items().iter().find_map(|map| map.get(key)))
            }
            _ => (name.text() == Some(key)).then_some(value),
        }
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
        let tag = self.tag.as_ref().map(|tag| format!("!<{tag}> ")).unwrap_or_default();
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
            Content::Plain(text) => text.to_string(),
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
            Value::String(text) => Content::Text(text.into()),
            Value::Array(items) => Content::List(items.into_iter().map(Self::from).collect()),
            Value::Object(pairs) => Content::Map(
                pairs.into_iter().map(|(key, it)| (Content::Text(key.into()).into(), it.into())).collect(),
            ),
            other => Content::Plain(other.to_string().into()),
        })
    }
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
