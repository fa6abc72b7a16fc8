//! Reading a block's values, some of which may not be known yet.

use std::collections::BTreeMap;

use rmpv::Value;

use crate::base::failure::{Failure, Kind};

/// What a resource adds to its configuration.
pub type Outputs = Vec<(&'static str, Value)>;

/// The values of one block, by name.
#[derive(Debug, Clone)]
pub struct Config {
    /// The text before an attribute's name in messages, such as `assume_role[1].`.
    prefix: String,
    values: Vec<(Value, Value)>,
}

/// Why a value can't be read. Being unknown is an error, so that nothing takes it for "not set" by accident.
#[derive(Debug, Clone)]
pub enum Problem {
    /// The name of an attribute that is not known until apply.
    Unknown(String),
    Invalid(Failure),
}

impl Config {
    pub fn new(values: Vec<(Value, Value)>) -> Self {
        Self { prefix: String::new(), values }
    }

    pub fn decode(mut msgpack: &[u8]) -> Result<Self, Problem> {
        let value =
            rmpv::decode::read_value(&mut msgpack).map_err(|error| invalid("the configuration", error))?;
        Self::nested("the configuration", value).map(|config| Self::new(config.values))
    }

    /// Encodes the configuration with `outputs` filled in, since Terraform wants every attribute back.
    pub fn encode_with(mut self, outputs: Outputs) -> Vec<u8> {
        for (name, value) in outputs {
            self.values.retain(|(key, _)| key.as_str() != Some(name));
            self.values.push((name.into(), value));
        }
        let mut msgpack = Vec::new();
        rmpv::encode::write_value(&mut msgpack, &Value::Map(self.values)).expect("a Vec takes every write");
        msgpack
    }

    /// Whether it has a value that is not empty, or will have one once that is known.
    pub fn is_set(&self, name: &str) -> bool {
        match self.get(name) {
            Ok(None) => false,
            Ok(Some(Value::Array(items))) => !items.is_empty(),
            Ok(Some(Value::Map(pairs))) => !pairs.is_empty(),
            Ok(Some(value)) => value.as_str() != Some(""),
            Err(_) => true,
        }
    }

    /// Reads a string. An empty one counts as not set, as it does for the AWS provider.
    pub fn text(&self, name: &str) -> Result<Option<String>, Problem> {
        self.parse(name, |text| Ok(text.to_owned()))
    }

    /// Parses a value from its text. Numbers are read so too, so that the `external` data source's strings read the
    /// same.
    pub fn parse<T>(&self, name: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, Problem> {
        let Some(value) = self.get(name)? else { return Ok(None) };
        let text = scalar(&self.path(name), value)?;
        if text.is_empty() {
            return Ok(None);
        }
        parse(&text).map(Some).map_err(|why| self.invalid(name, why))
    }

    pub fn required<T>(&self, name: &str, parse: fn(&str) -> Result<T, String>) -> Result<T, Problem> {
        self.parse(name, parse)?.ok_or_else(|| self.invalid(name, "it is required"))
    }

    /// Reads a list or a set of strings.
    pub fn texts<T: FromIterator<String>>(&self, name: &str) -> Result<T, Problem> {
        self.items(name)?.map(|(path, item)| scalar(&path, item)).collect()
    }

    /// Reads a map of strings. A null is left out, and an empty string stays.
    pub fn text_map(&self, name: &str) -> Result<BTreeMap<String, String>, Problem> {
        let mut map = BTreeMap::new();
        let Some(value) = self.get(name)? else { return Ok(map) };
        let path = self.path(name);
        for (key, value) in value.as_map().ok_or_else(|| self.invalid(name, "expected a map"))? {
            if value.is_nil() {
                continue;
            }
            let key = scalar(&path, key)?;
            let value = scalar(&format!("{path}[{key:?}]"), value)?;
            map.insert(key, value);
        }
        Ok(map)
    }

    /// Reads each nested block of one name.
    pub fn blocks(&self, name: &str) -> Result<Vec<Self>, Problem> {
        self.items(name)?.map(|(path, item)| Self::nested(&path, item.clone())).collect()
    }

    pub fn invalid(&self, name: &str, why: impl std::fmt::Display) -> Problem {
        invalid(&self.path(name), why)
    }

    fn nested(path: &str, value: Value) -> Result<Self, Problem> {
        match value {
            Value::Map(values) => Ok(Self { prefix: format!("{path}."), values }),
            Value::Ext(..) => Err(Problem::Unknown(path.into())),
            _ => Err(invalid(path, "expected a block")),
        }
    }

    fn items(&self, name: &str) -> Result<impl Iterator<Item = (String, &Value)>, Problem> {
        let items = match self.get(name)? {
            None => &[][..],
            Some(value) => value.as_array().ok_or_else(|| self.invalid(name, "expected a list"))?,
        };
        let path = self.path(name);
        Ok(items.iter().enumerate().map(move |(index, item)| (format!("{path}[{index}]"), item)))
    }

    fn get(&self, name: &str) -> Result<Option<&Value>, Problem> {
        match self.values.iter().find(|(key, _)| key.as_str() == Some(name)) {
            None | Some((_, Value::Nil)) => Ok(None),
            // Every extension type is some kind of unknown.
            Some((_, Value::Ext(..))) => Err(Problem::Unknown(self.path(name))),
            Some((_, value)) => Ok(Some(value)),
        }
    }

    /// Returns an attribute's name for a message, with that of any block that it is in.
    pub fn path(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

fn scalar(path: &str, value: &Value) -> Result<String, Problem> {
    match value {
        Value::Ext(..) => Err(Problem::Unknown(path.into())),
        Value::Integer(_) | Value::F32(_) | Value::F64(_) | Value::Boolean(_) => Ok(value.to_string()),
        _ => value.as_str().map(str::to_owned).ok_or_else(|| invalid(path, "expected a string")),
    }
}

fn invalid(path: &str, why: impl std::fmt::Display) -> Problem {
    Problem::Invalid(Kind::Usage.because(format!("{path}: {why}")))
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::Invalid(failure) => failure,
            Problem::Unknown(path) => Kind::Usage
                .because(format!("{path} is not known until apply, so nothing can be asked of AWS yet"))
                .hint("apply what it depends on first, with -target"),
        }
    }
}
