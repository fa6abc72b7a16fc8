//! The shape of the file, as serde reads it. Each part keeps its place, so that a mistake can name its line.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A whole file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedDocument {
    #[serde(default)]
    pub defaults: Map<Spanned<TomlValue>>,
    #[serde(default)]
    pub tunnels: Map<Map<Spanned<TomlValue>>>,
    #[serde(default)]
    pub groups: Map<Vec<Spanned<String>>>,
}

/// A table, each of whose keys keeps its place.
pub type Map<T> = BTreeMap<Spanned<String>, T>;

/// A key's value, before it is parsed as a flag's.
pub enum TomlValue {
    Text(String),
    Boolean(bool),
    Array(Vec<Spanned<TomlValue>>),
    Table(Map<Spanned<TomlValue>>),
}

impl SavedDocument {
    /// Reads a file whose syntax is good. Quotes around a number make no difference.
    pub fn read(mut root: Spanned<DeTable>) -> Result<Self, toml::de::Error> {
        for (_, value) in root.get_mut().iter_mut() {
            quote_numbers(value.get_mut());
        }
        Self::deserialize(toml::Deserializer::from(root))
    }
}

/// Turns numbers and dates into the text that was written, since one may be an id that no numeric type can hold.
fn quote_numbers(value: &mut DeValue) {
    match value {
        DeValue::Integer(number) => *value = DeValue::String(number.to_string().into()),
        DeValue::Float(number) => *value = DeValue::String(number.to_string().into()),
        DeValue::Datetime(time) => *value = DeValue::String(time.to_string().into()),
        DeValue::Array(items) => items.iter_mut().for_each(|item| quote_numbers(item.get_mut())),
        DeValue::Table(table) => table.iter_mut().for_each(|(_, item)| quote_numbers(item.get_mut())),
        _ => {}
    }
}

/// Returns a map's entries in the order of the file.
pub fn in_order<T>(map: Map<T>) -> Vec<(Spanned<String>, T)> {
    let mut entries: Vec<_> = map.into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}

impl<'de> Deserialize<'de> for TomlValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

/// Reads any value. `#[serde(untagged)]` would lose the places of an array's items.
struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = TomlValue;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<TomlValue, E> {
        Ok(TomlValue::Text(text.into()))
    }

    fn visit_bool<E: de::Error>(self, is_on: bool) -> Result<TomlValue, E> {
        Ok(TomlValue::Boolean(is_on))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<TomlValue, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(TomlValue::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<TomlValue, A::Error> {
        Map::deserialize(MapAccessDeserializer::new(entries)).map(TomlValue::Table)
    }
}
