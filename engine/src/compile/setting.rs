//! Fields of a certain type, such as names and durations.

use super::{Check, Fields};
use crate::activity::Template;
use crate::{Fault, Value};

type Parser<T> = fn(&Value) -> Result<T, String>;

/// A field that is checked with the definition if it is a literal, and otherwise each time that it is computed.
pub struct Setting<T>(Form<T>);

enum Form<T> {
    Fixed(T),
    Computed { key: String, template: Template, parse: Parser<T> },
}

impl<T: Clone> Setting<T> {
    pub fn fixed(value: T) -> Setting<T> {
        Setting(Form::Fixed(value))
    }

    pub(crate) fn as_fixed(&self) -> Option<&T> {
        if let Form::Fixed(value) = &self.0 { Some(value) } else { None }
    }

    pub(crate) fn resolve(
        &self,
        evaluate: impl FnOnce(&Template) -> Result<Value, Fault>,
    ) -> Result<T, Fault> {
        match &self.0 {
            Form::Fixed(value) => Ok(value.clone()),
            Form::Computed { key, template, parse } => {
                parse(&evaluate(template)?).map_err(|why| Fault::expression(format!("`{key}`: {why}")))
            }
        }
    }
}

impl Check<'_> {
    /// A required field that may hold `${}`. [`parse`] has the usual parsers.
    pub fn setting<T: Clone>(&mut self, fields: &Fields, key: &str, parse: Parser<T>) -> Setting<T> {
        let errors = self.diagnostics.len();
        let template = match self.require(fields, key) {
            Some(node) if fields.is_data(key) => self.data(node),
            Some(node) => self.template(node),
            None => Value::Null.into(),
        };
        match template.as_constant().filter(|_| self.diagnostics.len() == errors).map(parse) {
            Some(Ok(value)) => return Setting::fixed(value),
            Some(Err(why)) => self.error(fields[key].span, format!("`{key}`: {why}")),
            None => {}
        }
        Setting(Form::Computed { key: key.into(), template, parse })
    }

    pub fn optional<T: Clone>(&mut self, fields: &Fields, key: &str, parse: Parser<T>) -> Option<Setting<T>> {
        fields.get(key).map(|_| self.setting(fields, key, parse))
    }

    /// An optional field that is taken as written: `${}` is not evaluated.
    pub fn literal<T>(&mut self, fields: &Fields, key: &str, parse: Parser<T>) -> Option<T> {
        let node = fields.get(key)?;
        let parsed = node.to_value().map_err(|error| error.message).and_then(|value| parse(&value));
        parsed.map_err(|why| self.error(node.span, format!("`{key}`: {why}"))).ok()
    }
}

/// Parsers for [`Check::setting`] and [`Check::literal`].
pub mod parse {
    use std::sync::Arc;
    use std::time::Duration;

    use crate::limits::check_name;
    use crate::source::did_you_mean;
    use crate::value::excerpt;
    use crate::{Fault, Value, parse_duration};

    pub(crate) fn expected(wanted: &str, value: &Value) -> String {
        match value {
            Value::Null => format!("expected {wanted}, not null"),
            _ => format!("expected {wanted}, not {} (`{}`)", value.kind(), excerpt(&value.to_text())),
        }
    }

    pub fn text(value: &Value) -> Result<String, String> {
        value.as_str().map(str::to_owned).ok_or_else(|| expected("text", value))
    }

    pub fn boolean(value: &Value) -> Result<bool, String> {
        value.as_bool().ok_or_else(|| expected("true or false", value))
    }

    /// Of a task, queue, bookmark, workflow or instance. A number counts as its text.
    pub fn name(value: &Value) -> Result<Arc<str>, String> {
        let name = match value {
            Value::Text(text, _) => text.clone(),
            Value::Null | Value::List(_) | Value::Map(_) => return Err(expected("a name", value)),
            _ => value.to_text().into(),
        };
        check_name("name", &name).map(|()| name)
    }

    /// A name that cannot be computed: an id, a state, a fault's type.
    pub fn word(value: &Value) -> Result<Arc<str>, String> {
        let word = name(value)?;
        if word.contains("${") {
            Err(format!("`{}` may not contain `${{}}`", excerpt(&word)))
        } else {
            Ok(word)
        }
    }

    /// Of a published message, which is compared as text.
    pub fn key(value: &Value) -> Result<Arc<str>, String> {
        if value.is_null() {
            return Err(expected("a key", value));
        }
        let key = value.to_text();
        check_name("key", &key).map(|()| key.into())
    }

    pub fn duration(value: &Value) -> Result<Duration, String> {
        match value {
            Value::Text(text, _) => parse_duration(text),
            Value::Duration(duration) => Duration::try_from(*duration)
                .map_err(|_| format!("the duration `{}` is negative", value.to_text())),
            _ => Err(expected("a duration with its unit, such as 90s or 3d", value)),
        }
    }

    /// A whole number from 1.
    pub fn positive(value: &Value) -> Result<usize, String> {
        let number = value.as_int().and_then(|int| usize::try_from(int).ok());
        number.filter(|number| *number > 0).ok_or_else(|| expected("a whole number from 1", value))
    }

    /// A fault's type, or a list of them.
    pub(crate) fn fault_kinds(value: &Value) -> Result<Vec<Arc<str>>, String> {
        let kinds = value.as_list().map_or(std::slice::from_ref(value), |list| list);
        kinds.iter().map(fault_kind).collect()
    }

    fn fault_kind(value: &Value) -> Result<Arc<str>, String> {
        let kind = word(value)?;
        if Fault::is_engine_kind(&kind) && !Fault::ENGINE_KINDS.contains(&&*kind) {
            let help =
                did_you_mean(&kind, Fault::ENGINE_KINDS).map(|help| format!("; {help}")).unwrap_or_default();
            return Err(format!("the engine has no fault `{kind}`{help}"));
        }
        Ok(kind)
    }
}
