//! Functions of text. Positions count code points.

use super::{Function, int};
use crate::expr::failure::{Failure, Outcome};
use crate::expr::meter::Meter;
use crate::value::Value::{self, Bool, Int, List, Text};

pub static ALL: &[Function] = &[
    Function::new("charAt", "text.charAt(position)", 2..=2, char_at),
    Function::new("contains", "text.contains(part)", 2..=2, contains),
    Function::new("endsWith", "text.endsWith(part)", 2..=2, |m, a| {
        affix(m, a, |text, part| text.ends_with(part))
    }),
    Function::new("indexOf", "text.indexOf(part, from)", 2..=3, index_of),
    Function::new("join", "list.join(separator)", 1..=2, join),
    Function::new("lastIndexOf", "text.lastIndexOf(part, from)", 2..=3, last_index_of),
    Function::new("lowerAscii", "text.lowerAscii()", 1..=1, |m, a| {
        Ok(scan(m, a)?.to_ascii_lowercase().into())
    }),
    Function::new("replace", "text.replace(old, new, limit)", 3..=4, replace),
    Function::new("split", "text.split(separator, limit)", 2..=3, split),
    Function::new("startsWith", "text.startsWith(part)", 2..=2, |m, a| {
        affix(m, a, |text, part| text.starts_with(part))
    }),
    Function::new("substring", "text.substring(start, end)", 2..=3, substring),
    Function::new("trim", "text.trim()", 1..=1, |m, a| Ok(scan(m, a)?.trim().into())),
    Function::new("upperAscii", "text.upperAscii()", 1..=1, |m, a| {
        Ok(scan(m, a)?.to_ascii_uppercase().into())
    }),
];

/// The first of `arguments` as text, with one pass over it paid for.
fn scan<'a>(meter: &mut Meter, arguments: &'a [Value]) -> Outcome<&'a str> {
    let text = arguments[0].as_str().ok_or(Failure::Types)?;
    meter.bytes(text.len()).map(|()| text)
}

fn optional_int(arguments: &[Value], position: usize) -> Outcome<Option<i64>> {
    arguments.get(position).map(|argument| argument.as_int().ok_or(Failure::Types)).transpose()
}

/// A limit that is missing or negative is none.
fn limit(arguments: &[Value], position: usize) -> Outcome<usize> {
    Ok(optional_int(arguments, position)?.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX))
}

/// The byte offset of the position among `arguments`, if it was given. The end of the text is a position too.
fn offset(meter: &mut Meter, text: &str, arguments: &[Value], argument: usize) -> Outcome<Option<usize>> {
    let Some(position) = optional_int(arguments, argument)? else { return Ok(None) };
    let index = usize::try_from(position).ok();
    meter.bytes(index.unwrap_or(0).min(text.len()))?;
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    let found = index.and_then(|index| offsets.nth(index));
    found.map(Some).ok_or_else(|| Failure::invalid(format!("position {position} is outside the text")))
}

fn position(text: &str, offset: Option<usize>) -> Value {
    offset.map_or(Int(-1), |offset| int(text[..offset].chars().count()))
}

fn affix(meter: &mut Meter, arguments: &[Value], test: fn(&str, &str) -> bool) -> Outcome {
    Ok(Bool(test(arguments[0].as_str().ok_or(Failure::Types)?, scan(meter, &arguments[1..])?)))
}

fn contains(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    Ok(Bool(scan(meter, arguments)?.contains(scan(meter, &arguments[1..])?)))
}

fn char_at(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let text = arguments[0].as_str().ok_or(Failure::Types)?;
    let start = offset(meter, text, arguments, 1)?.unwrap_or(0);
    Ok(text[start..text.ceil_char_boundary(start + 1)].into())
}

fn substring(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let text = arguments[0].as_str().ok_or(Failure::Types)?;
    let start = offset(meter, text, arguments, 1)?.unwrap_or(0);
    let end = offset(meter, text, arguments, 2)?.unwrap_or(text.len());
    let part = text.get(start..end).ok_or_else(|| Failure::invalid("the substring ends before it starts"))?;
    meter.bytes(part.len()).map(|()| part.into())
}

fn index_of(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let (text, part) = (scan(meter, arguments)?, scan(meter, &arguments[1..])?);
    let from = offset(meter, text, arguments, 2)?.unwrap_or(0);
    Ok(position(text, text[from..].find(part).map(|found| from + found)))
}

fn last_index_of(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let (text, part) = (scan(meter, arguments)?, scan(meter, &arguments[1..])?);
    let latest_start = offset(meter, text, arguments, 2)?.unwrap_or(text.len());
    Ok(position(text, text[..text.floor_char_boundary(latest_start + part.len())].rfind(part)))
}

fn join(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let (items, separator) = match arguments {
        [List(items)] => (items, None),
        [List(items), separator @ Text(_, _)] => (items, Some(separator)),
        _ => return Err(Failure::Types),
    };
    meter.steps(items.len())?;
    let mut text = String::new();
    for (position, item) in items.iter().enumerate() {
        if let Some(separator) = separator.filter(|_| position > 0) {
            meter.append(&mut text, separator)?;
        }
        meter.append(&mut text, item)?;
    }
    Ok(Value::text(&text)?)
}

fn replace(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let (text, old) = (scan(meter, arguments)?, scan(meter, &arguments[1..])?);
    let new = arguments[2].as_str().ok_or(Failure::Types)?;
    let count = text.matches(old).take(limit(arguments, 3)?).count();
    meter.reserve((text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())))?;
    meter.bytes(count * 8)?;
    Ok(Value::text(&text.replacen(old, new, count))?)
}

fn split(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let (text, separator) = (scan(meter, arguments)?, scan(meter, &arguments[1..])?);
    let limit = limit(arguments, 2)?;
    let parts: Box<dyn Iterator<Item = &str>> = if separator.is_empty() {
        // Rust would add an empty part at each end.
        let characters = text.char_indices().take(limit).enumerate();
        Box::new(
            characters
                .map(|(n, (at, c))| if n + 1 == limit { &text[at..] } else { &text[at..at + c.len_utf8()] }),
        )
    } else {
        Box::new(text.splitn(limit, separator))
    };
    Ok(Value::list(parts.map(|part| meter.steps(2).map(|()| part.into())).collect::<Outcome<_>>()?)?)
}
