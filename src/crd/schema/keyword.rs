//! The keywords of a schema that opgen knows. It carries any other along as it is.

use std::fmt;

macro_rules! keywords {
    ($($name:ident = $spelling:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Keyword {
            $($name,)*
        }

        impl Keyword {
            pub fn parse(spelling: &str) -> Option<Self> {
                match spelling {
                    $($spelling => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => $spelling,)*
                }
            }
        }
    };
}

keywords! {
    Ref = "$ref",
    AdditionalItems = "additionalItems",
    AdditionalProperties = "additionalProperties",
    AllOf = "allOf",
    AnyOf = "anyOf",
    Default = "default",
    Definitions = "definitions",
    Dependencies = "dependencies",
    Description = "description",
    Enum = "enum",
    Example = "example",
    ExclusiveMaximum = "exclusiveMaximum",
    ExclusiveMinimum = "exclusiveMinimum",
    ExternalDocs = "externalDocs",
    Format = "format",
    Id = "id",
    Items = "items",
    MaxItems = "maxItems",
    MaxLength = "maxLength",
    MaxProperties = "maxProperties",
    Maximum = "maximum",
    MinItems = "minItems",
    MinLength = "minLength",
    MinProperties = "minProperties",
    Minimum = "minimum",
    MultipleOf = "multipleOf",
    Not = "not",
    Nullable = "nullable",
    OneOf = "oneOf",
    Pattern = "pattern",
    PatternProperties = "patternProperties",
    Properties = "properties",
    Required = "required",
    Title = "title",
    Type = "type",
    UniqueItems = "uniqueItems",
    EmbeddedResource = "x-kubernetes-embedded-resource",
    IntOrString = "x-kubernetes-int-or-string",
    ListMapKeys = "x-kubernetes-list-map-keys",
    ListType = "x-kubernetes-list-type",
    MapType = "x-kubernetes-map-type",
    PreserveUnknownFields = "x-kubernetes-preserve-unknown-fields",
    Validations = "x-kubernetes-validations",
}

impl Keyword {
    /// Those of JSON Schema that the API server refuses in a CRD.
    pub const UNSUPPORTED: [Self; 6] = [
        Self::Ref,
        Self::AdditionalItems,
        Self::Definitions,
        Self::Dependencies,
        Self::Id,
        Self::PatternProperties,
    ];
}

impl fmt::Display for Keyword {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
