//! The shape of the file, as serde reads it. Each part keeps its place, so that a mistake can name its line.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use toml::Spanned;

/// A whole file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    #[serde(default)]
    pub tunnels: Map<Map<Spanned<Value>>>,
}

pub type Map<T> = BTreeMap<Spanned<String>, T>;

/// A key's value, before it is parsed as a flag's. A number is read from the file's text, since it may be an id that is
/// too long for any integer.
pub enum Value {
    Text(String),
    Number,
    Boolean(bool),
    Array(Vec<Spanned<Value>>),
    Table,
}

/// A map's entries in the order of the file.
pub fn in_order<T>(map: Map<T>) -> Vec<(Spanned<String>, T)> {
    let mut entries: Vec<_> = map.into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

/// Reads any value. `#[serde(untagged)]` would lose the places of an array's items.
struct ValueVisitor;

macro_rules! visit_numbers {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E: de::Error>(self, _: $type) -> Result<Value, E> { Ok(Value::Number) })*
    };
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    visit_numbers!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.into()))
    }

    fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<Value, E> {
        Ok(Value::Boolean(is_on))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Value::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        IgnoredAny::deserialize(MapAccessDeserializer::new(entries)).map(|_| Value::Table)
    }
}
