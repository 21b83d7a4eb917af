//! A flag of the command line as a key of a request: its JSON type, its schema, and the word that it becomes.

use clap::{Arg, ArgAction, ValueHint};
use serde_json::{Value, json};
use std::any::TypeId;
use std::ffi::OsString;
use std::path::PathBuf;

pub struct Flag {
    /// The flag's name, unless that is `solver`, which in a request names the subcommand.
    pub key: String,
    pub long: String,
    help: String,
    default: Option<String>,
    kind: Kind,
}

enum Kind {
    Switch,
    Whole,
    Number,
    Text,
    /// Names, each with its help.
    Choice(Vec<(String, String)>),
    List(Box<Kind>),
    /// Two numbers, with their names.
    Pair(Vec<String>),
}

/// Whether the argument's value names a file or a folder.
pub fn is_path(arg: &Arg) -> bool {
    let hints = [ValueHint::AnyPath, ValueHint::FilePath, ValueHint::DirPath, ValueHint::ExecutablePath];
    gives::<PathBuf>(arg) || gives::<OsString>(arg) || hints.contains(&arg.get_value_hint())
}

fn gives<T: 'static>(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<T>()
}

impl Flag {
    /// `None` for what no client may set: a path, and anything hidden or positional.
    pub fn new(arg: &Arg) -> Option<Self> {
        let long = arg.get_long().filter(|_| !is_path(arg) && !arg.is_hide_set())?;
        Some(Self {
            key: if long == "solver" { "method" } else { long }.into(),
            long: long.into(),
            help: arg.get_help().map(ToString::to_string).unwrap_or_default(),
            default: arg
                .get_default_values()
                .first()
                .filter(|_| !arg.is_hide_default_value_set())
                .map(|value| value.to_string_lossy().into()),
            kind: Kind::of(arg),
        })
    }

    /// The argument that sets the flag to `value`, if one is needed, or else what the value should have been.
    /// Name and value are one word, so that no value can pass for another argument.
    pub fn word(&self, value: &Value) -> Result<Option<String>, String> {
        match (&self.kind, value) {
            (_, Value::Null) | (Kind::Switch, Value::Bool(false)) => Ok(None),
            (Kind::List(_) | Kind::Pair(_), Value::Array(items)) if items.is_empty() => Ok(None),
            (Kind::Switch, Value::Bool(true)) => Ok(Some(format!("--{}", self.long))),
            (kind, _) => match kind.spell(value) {
                Some(text) => Ok(Some(format!("--{}={text}", self.long))),
                None => Err(format!("{} must be {}, not {value}", self.key, kind.in_words())),
            },
        }
    }

    pub fn schema(&self) -> Value {
        let mut schema = self.kind.schema();
        schema["description"] = json!(self.help);
        if let Some(text) = &self.default {
            schema["default"] = self.kind.read(text);
        }
        schema
    }
}

impl Kind {
    fn of(arg: &Arg) -> Self {
        if matches!(arg.get_action(), ArgAction::SetTrue) {
            return Self::Switch;
        }
        let choices = arg.get_possible_values().into_iter().filter(|choice| !choice.is_hide_set());
        let choices: Vec<_> = choices
            .map(|choice| {
                (choice.get_name().into(), choice.get_help().map(ToString::to_string).unwrap_or_default())
            })
            .collect();
        let one = match () {
            () if !choices.is_empty() => Self::Choice(choices),
            () if gives::<usize>(arg) || gives::<u64>(arg) || gives::<u32>(arg) => Self::Whole,
            () if gives::<f64>(arg) || gives::<f32>(arg) => Self::Number,
            () if gives::<(f64, f64)>(arg) => {
                let names = arg.get_value_names().into_iter().flatten().flat_map(|names| names.split(','));
                Self::Pair(names.map(str::to_lowercase).collect())
            }
            () => Self::Text,
        };
        if arg.get_value_delimiter() == Some(',') { Self::List(Box::new(one)) } else { one }
    }

    /// As on the command line, or `None` if the value is not of this kind.
    fn spell(&self, value: &Value) -> Option<String> {
        match (self, value) {
            (Self::Whole, Value::Number(number)) => {
                // Such as 5e4. It is exact below 2⁵³.
                let whole = || number.as_f64().filter(|x| x.fract() == 0.0 && (0.0..9e15).contains(x));
                Some(number.as_u64().or_else(|| whole().map(|x| x as u64))?.to_string())
            }
            (Self::Number, Value::Number(number)) => Some(number.to_string()),
            (Self::Text | Self::Pair(_), Value::String(text)) => {
                Some(text.clone()).filter(|text| !text.contains('\0'))
            }
            (Self::Choice(choices), Value::String(text)) => {
                choices.iter().map(|choice| choice.0.clone()).find(|name| name == text)
            }
            (Self::List(item), Value::Array(items)) => {
                Some(items.iter().map(|value| item.spell(value)).collect::<Option<Vec<_>>>()?.join(","))
            }
            // With their points, the two cannot be taken for one number with a decimal comma.
            (Self::Pair(_), Value::Array(items)) => match &items[..] {
                [first, second] => Some(format!("{:?},{:?}", first.as_f64()?, second.as_f64()?)),
                _ => None,
            },
            (Self::List(_), Value::String(text)) => self.spell(&self.read(text)).map(|_| text.clone()),
            _ => None,
        }
    }

    /// The inverse of [`Kind::spell`].
    fn read(&self, text: &str) -> Value {
        match self {
            Self::Text | Self::Choice(_) => json!(text),
            Self::List(item) => text.split(',').map(|part| item.read(part.trim())).collect(),
            Self::Pair(_) => Self::List(Box::new(Self::Number)).read(text),
            _ => serde_json::from_str(text).unwrap_or(Value::Null),
        }
    }

    fn in_words(&self) -> String {
        match self {
            Self::Switch => "true or false".into(),
            Self::Whole => "a whole number from 0 up".into(),
            Self::Number => "a number".into(),
            Self::Text => "a string".into(),
            Self::Pair(_) => "a list of two numbers".into(),
            Self::Choice(choices) => {
                format!("one of {}", choices.iter().map(|choice| &*choice.0).collect::<Vec<_>>().join(", "))
            }
            Self::List(item) => format!("a list in which each item is {}", item.in_words()),
        }
    }

    fn schema(&self) -> Value {
        match self {
            Self::Switch => json!({ "type": "boolean", "default": false }),
            Self::Whole => json!({ "type": "integer", "minimum": 0 }),
            Self::Number => json!({ "type": "number" }),
            Self::Text => json!({ "type": "string" }),
            Self::Pair(names) => json!({
                "type": "array", "items": Self::Number.schema(), "minItems": 2, "maxItems": 2, "x-item-names": names,
            }),
            Self::Choice(choices) => {
                let (names, help): (Vec<_>, Vec<_>) = choices.iter().cloned().unzip();
                json!({ "type": "string", "enum": names, "x-enum-descriptions": help })
            }
            Self::List(item) => json!({ "type": "array", "items": item.schema() }),
        }
    }
}
