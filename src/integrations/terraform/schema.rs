//! A compact way to declare what a block holds.

use super::wire;

/// The schema of the provider, a resource or a nested block.
pub struct Block {
    pub description: &'static str,
    pub attributes: &'static [Attribute],
    /// The nested blocks, each of which may be repeated.
    pub blocks: &'static [(&'static str, Block)],
}

/// One value of a block.
pub struct Attribute {
    pub name: &'static str,
    pub set_by: SetBy,
    r#type: Type,
    is_sensitive: bool,
    description: &'static str,
}

/// Who sets an attribute: the user, the provider, or either.
#[derive(Clone, Copy, PartialEq)]
pub enum SetBy {
    Required,
    Optional,
    /// An optional attribute that the provider fills in if it is left out.
    Defaulted,
    Output,
}

#[derive(Clone, Copy)]
pub enum Type {
    String,
    Number,
    Bool,
    Strings,
    StringSet,
    StringMap,
}

impl SetBy {
    pub const fn of(self, r#type: Type, name: &'static str, description: &'static str) -> Attribute {
        Attribute { name, set_by: self, r#type, is_sensitive: false, description }
    }
}

impl Attribute {
    pub const fn sensitive(self) -> Self {
        Self { is_sensitive: true, ..self }
    }

    fn to_wire(&self) -> wire::SchemaAttribute {
        let r#type = match self.r#type {
            Type::String => r#""string""#,
            Type::Number => r#""number""#,
            Type::Bool => r#""bool""#,
            Type::Strings => r#"["list","string"]"#,
            Type::StringSet => r#"["set","string"]"#,
            Type::StringMap => r#"["map","string"]"#,
        };
        wire::SchemaAttribute {
            name: self.name.into(),
            r#type: r#type.into(),
            description: self.description.into(),
            required: self.set_by == SetBy::Required,
            optional: matches!(self.set_by, SetBy::Optional | SetBy::Defaulted),
            computed: matches!(self.set_by, SetBy::Defaulted | SetBy::Output),
            sensitive: self.is_sensitive,
        }
    }
}

impl Block {
    pub fn inputs(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.set_by != SetBy::Output)
    }

    pub fn to_wire(&self) -> wire::Schema {
        let nested = |(name, block): &(&str, Self)| wire::NestedBlock {
            name: (*name).into(),
            block: block.to_wire().block,
            nesting: wire::NESTED_AS_LIST,
        };
        let block = wire::SchemaBlock {
            attributes: self.attributes.iter().map(Attribute::to_wire).collect(),
            blocks: self.blocks.iter().map(nested).collect(),
            description: self.description.into(),
        };
        wire::Schema { block }
    }
}
