//! One file, with the keys and values of each of its tables checked.

use toml::Spanned;

use super::document::{Document, Map, Value, in_order};
use super::keys::{self, Flags};
use super::source::{Origin, Source};
use super::trust::Trust;
use crate::background::registry::Name;
use crate::base::failure::Failure;

pub const LAYOUT: &str = "each tunnel is a table, which starts with a line such as [tunnels.db]; the only other tables \
                          are [defaults] and [groups]";

/// A file in which each value is good by itself. Combinations are checked once the layers and flags are merged.
pub struct File {
    pub source: Source,
    pub defaults: Vec<Setting>,
    pub tunnels: Vec<Entry<Vec<Setting>>>,
    pub groups: Vec<Entry<Vec<Name>>>,
}

/// A tunnel or a group.
pub struct Entry<T> {
    pub name: Name,
    pub offset: usize,
    pub content: T,
}

/// A key with one value, as it would be written after its flag. A list or a table gives one for each of its items,
/// and an empty list gives one with no text.
pub struct Setting {
    pub key: &'static str,
    pub text: String,
    pub offset: usize,
}

impl File {
    pub fn parse(source: Source) -> Result<Self, Failure> {
        let Document { defaults, tunnels, groups } = document(&source)?;
        let tunnels = entries(tunnels, &source, |table| settings(table, &source))?;
        let groups = entries(groups, &source, |names| names.iter().map(|it| name(it, &source)).collect())?;
        for Entry { name, offset, content } in &groups {
            if tunnels.iter().any(|tunnel| tunnel.name == *name) {
                return Err(source.mistake(*offset, format_args!("{name} is both a group and a tunnel")));
            }
            if Vec::is_empty(content) {
                return Err(source.mistake(*offset, format_args!("the group {name} is empty")));
            }
        }
        Ok(Self { defaults: settings(defaults, &source)?, tunnels, groups, source })
    }

    /// All of its settings, in the order of its lines.
    pub fn settings(&self) -> Vec<&Setting> {
        let mut all: Vec<_> =
            self.defaults.iter().chain(self.tunnels.iter().flat_map(|tunnel| &tunnel.content)).collect();
        all.sort_by_key(|setting| setting.offset);
        all
    }

    pub fn has_default_role(&self) -> bool {
        self.defaults.iter().any(|it| it.key == "role-arn" && !it.text.is_empty())
    }

    pub fn check_trust(&self) -> Result<(), Failure> {
        let needing = self.settings().into_iter().find(|it| keys::needs_trust(it.key, &it.text));
        let Some(&Setting { key, offset, .. }) = needing else { return Ok(()) };
        let what = if keys::IN_TRUSTED_FILE.contains(&key) { key } else { "an address to listen on" };
        self.require_trust(offset, &format!("{what} can't be set"))
    }

    /// Fails if it is a project's file that the user has not vouched for. `refusal` says what it can't do at `offset`.
    pub fn require_trust(&self, offset: usize, refusal: &str) -> Result<(), Failure> {
        let how = match self.source.origin {
            Origin::Project(Trust::Never) => "was found rather than named, and that you have not trusted",
            Origin::Project(Trust::Changed) => "has changed since you trusted it",
            _ => return Ok(()),
        };
        Err((self.source.mistake(offset, format_args!("{refusal} by a file that {how}")))
            .hint("read the file, and then run `ssm-tunnel trust` or name it with --config"))
    }
}

fn document(source: &Source) -> Result<Document, Failure> {
    let mistake =
        |error: toml::de::Error| source.mistake(error.span().unwrap_or_default().start, error.message());
    let parsed = toml::de::DeTable::parse(&source.text).map_err(|error| {
        // The escapes show up characters that look like the right ones, as in text pasted from a web page.
        let line = source.text.lines().nth(source.line_at(error.span().unwrap_or_default().start) - 1);
        let escape = |it: char| if it.is_ascii() { it.into() } else { format!("<U+{:04X}>", u32::from(it)) };
        let line: String = line.unwrap_or_default().chars().take(200).map(escape).collect();
        mistake(error).hint(format!("the line is: {line}"))
    })?;
    Document::read(parsed).map_err(|error| mistake(error).hint(LAYOUT))
}

fn entries<T, U>(
    map: Map<T>,
    source: &Source,
    check: impl Fn(T) -> Result<U, Failure>,
) -> Result<Vec<Entry<U>>, Failure> {
    let entry = |(written, value): (Spanned<_>, _)| {
        Ok(Entry { name: name(&written, source)?, offset: written.span().start, content: check(value)? })
    };
    in_order(map).into_iter().map(entry).collect()
}

fn name(written: &Spanned<String>, source: &Source) -> Result<Name, Failure> {
    written.get_ref().parse().map_err(|why: String| source.mistake(written.span().start, why))
}

fn settings(table: Map<Spanned<Value>>, source: &Source) -> Result<Vec<Setting>, Failure> {
    let (mut settings, mut seen) = (Vec::new(), Vec::new());
    for (written, value) in in_order(table) {
        let key = key(&written, value.get_ref(), source)?;
        if seen.contains(&key) {
            return Err(source.mistake(written.span().start, format_args!("{key} is set twice")));
        }
        seen.push(key);
        if keys::LISTS.contains(&key) && matches!(value.get_ref(), Value::Array(items) if items.is_empty()) {
            settings.push(Setting { key, text: String::new(), offset: value.span().start });
        }
        let item = |item: &Spanned<Value>| (item.span().start, text(key, item.get_ref()));
        let items = match value.get_ref() {
            Value::Array(items) if keys::LISTS.contains(&key) => items.iter().map(item).collect(),
            Value::Table(variables) if key == keys::ENV => variables
                .iter()
                .map(|(name, it)| (name.span().start, variable(name.get_ref(), it.get_ref())))
                .collect(),
            _ => vec![item(&value)],
        };
        for (offset, text) in items {
            let mistake = |why| source.mistake(offset, format_args!("{key}: {why}"));
            let text = text.map_err(|why| mistake(why.to_owned()))?;
            Flags::default().fill(key, &text, source).map_err(mistake)?;
            settings.push(Setting { key, text, offset });
        }
    }
    Ok(settings)
}

fn key(written: &Spanned<String>, value: &Value, source: &Source) -> Result<&'static str, Failure> {
    let (offset, written) = (written.span().start, written.get_ref());
    keys::all().find(|&key| key == written.replace('_', "-")).ok_or_else(|| {
        let hint = match (value, keys::nearest(written)) {
            (Value::Table(_), nearest) if nearest != keys::ENV || !written.starts_with(['e', 'E']) => {
                "a name with a dot needs quotes, as in [tunnels.\"prod.db\"]".into()
            }
            (_, nearest) => format!("the nearest valid key is {nearest}"),
        };
        source.mistake(offset, format_args!("unknown key {written:?}")).hint(hint)
    })
}

/// A value as it would be written after its flag.
fn text(key: &str, value: &Value) -> Result<String, &'static str> {
    match value {
        _ if key == keys::ENV => Err("it is a table, such as { PGPORT = \"{port}\" }"),
        Value::Text(text) if text.is_empty() => Err("it is empty; leave the line out instead"),
        Value::Text(text) => Ok(text.clone()),
        Value::Boolean(is_on) if keys::SWITCHES.contains(&key) => Ok(is_on.to_string()),
        Value::Boolean(_) => Err("it can't be of the type boolean"),
        Value::Array(_) => Err("it can't be of the type array"),
        Value::Table(_) => Err("it can't be a table"),
    }
}

/// One of `env`'s variables, as `NAME=VALUE`.
fn variable(name: &str, value: &Value) -> Result<String, &'static str> {
    match value {
        _ if name.is_empty() || name.contains(['=', '\0']) => {
            Err("a name can't be empty, or hold = or a NUL")
        }
        Value::Text(text) if text.contains('\0') => Err("a value can't hold a NUL"),
        Value::Text(text) => Ok(format!("{name}={text}")),
        Value::Boolean(is_on) => Ok(format!("{name}={is_on}")),
        Value::Array(_) | Value::Table(_) => Err("a value can't be an array or a table"),
    }
}
