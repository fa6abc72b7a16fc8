//! YAML as a tree that leaves scalars uninterpreted. kubectl reads YAML 1.1, where `yes` and `0123` mean other
//! things than in 1.2, so the only safe way to keep their meaning is to keep their spelling.

use std::rc::Rc;

use serde_json::Value;

/// A value. Clones share their content, so an alias costs no memory.
#[derive(Debug, Clone)]
pub struct YamlNode {
    pub content: YamlContent,
    /// The line on which the node starts in its source, counting from 0.
    pub line: usize,
    pub tag: Option<Rc<str>>,
}

/// What a node holds.
#[derive(Debug, Clone)]
pub enum YamlContent {
    /// A scalar that had no quotes, and so may be of any type.
    Plain(Rc<str>),
    Text(Rc<str>),
    List(Rc<[YamlNode]>),
    Map(Rc<[(YamlNode, YamlNode)]>),
}

impl YamlNode {
    /// A key's value as kubectl reads it: the last one, which may be in a map that is merged in with `<<`.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.pairs().iter().rev().find_map(|pair| Self::supplied_by(pair, key))
    }

    /// The position of the pair that gives a key its value, unless that is merged in.
    pub fn position(&self, key: &str) -> Option<usize> {
        let index = self.pairs().iter().rposition(|pair| Self::supplied_by(pair, key).is_some())?;
        let (name, _) = &self.pairs()[index];
        if name.text() == Some(key) { Some(index) } else { None }
    }

    fn supplied_by<'a>((name, value): &'a (Self, Self), key: &str) -> Option<&'a Self> {
        match &name.content {
            YamlContent::Plain(text) if &**text == "<<" => {
                value.get(key).or_else(|| value.items().iter().find_map(|map| map.get(key)))
            }
            _ if name.text() == Some(key) => Some(value),
            _ => None,
        }
    }

    /// The name of an entry in one of a kubeconfig's lists.
    pub fn name(&self) -> Option<&str> {
        self.get("name")?.text()
    }

    pub fn pairs(&self) -> &[(Self, Self)] {
        if let YamlContent::Map(pairs) = &self.content { pairs } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let YamlContent::List(items) = &self.content { items } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let YamlContent::Plain(text) | YamlContent::Text(text) = &self.content { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, YamlContent::Plain(text) if ["", "~", "null", "Null", "NULL"].contains(&&**text))
    }

    /// Writes the tree in block style, laid out as kubectl does.
    pub fn to_yaml(&self) -> String {
        let tag = self.tag.as_ref().map(|tag| format!("!<{tag}> ")).unwrap_or_default();
        match &self.content {
            YamlContent::Plain(text) if text.is_empty() && tag.is_empty() => "null".into(),
            YamlContent::Plain(text) if !text.contains('\n') => tag + text,
            YamlContent::Text(text) if needs_no_quotes(text) => tag + text,
            YamlContent::Plain(text) | YamlContent::Text(text) => tag + &quoted(text),
            YamlContent::List(items) if items.is_empty() => "[]".into(),
            YamlContent::Map(pairs) if pairs.is_empty() => "{}".into(),
            YamlContent::List(items) => join(items.iter().map(Self::item_to_yaml), "\n"),
            YamlContent::Map(pairs) => join(pairs.iter().map(Self::pair_to_yaml), "\n"),
        }
    }

    fn item_to_yaml(&self) -> String {
        format!("- {}", self.to_yaml().replace('\n', "\n  "))
    }

    fn pair_to_yaml((key, value): &(Self, Self)) -> String {
        let separator = match &value.content {
            YamlContent::List(items) if !items.is_empty() => "\n",
            YamlContent::Map(pairs) if !pairs.is_empty() => "\n  ",
            _ => " ",
        };
        format!("{}:{separator}{}", key.to_yaml(), value.to_yaml().replace('\n', separator))
    }

    /// Writes the tree as JSON, which is valid only if it was read from JSON.
    pub fn to_json(&self) -> String {
        let pair = |(key, value): &(Self, Self)| format!("{}: {}", key.to_json(), value.to_json());
        match &self.content {
            YamlContent::Plain(text) => text.to_string(),
            YamlContent::Text(text) => quoted(text),
            YamlContent::List(items) => enclose('[', join(items.iter().map(Self::to_json), ",\n"), ']'),
            YamlContent::Map(pairs) => enclose('{', join(pairs.iter().map(pair), ",\n"), '}'),
        }
    }
}

impl From<YamlContent> for YamlNode {
    fn from(content: YamlContent) -> Self {
        Self { content, line: 0, tag: None }
    }
}

impl From<Value> for YamlNode {
    fn from(value: Value) -> Self {
        Self::from(match value {
            Value::String(text) => YamlContent::Text(text.into()),
            Value::Array(items) => YamlContent::List(items.into_iter().map(Self::from).collect()),
            Value::Object(pairs) => YamlContent::Map(
                pairs
                    .into_iter()
                    .map(|(key, it)| (YamlContent::Text(key.into()).into(), it.into()))
                    .collect(),
            ),
            other => YamlContent::Plain(other.to_string().into()),
        })
    }
}

/// Whether `text`, unquoted, reads as the same string in every version of YAML.
fn needs_no_quotes(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let without_dashes = text.strip_prefix("--").unwrap_or(text);
    let starts_well = without_dashes.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/');
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:+=@".contains(it));
    let is_keyword = KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    starts_well && is_plain && !text.ends_with(':') && !is_keyword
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

/// Puts JSON's brackets or braces around some lines, and indents those.
fn enclose(open: char, inside: String, close: char) -> String {
    if inside.is_empty() {
        return format!("{open}{close}");
    }
    format!("{open}\n  {}\n{close}", inside.replace('\n', "\n  "))
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}
