//! Functions of lists and maps.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt::Write;

use super::{Function, int};
use crate::expr::failure::{Failure, Outcome};
use crate::expr::meter::Meter;
use crate::expr::operators::{self, Operator};
use crate::limits::RANGE_ITEMS;
use crate::value::Value::{self, Int, List, Map, Text};

pub static ALL: &[Function] = &[
    Function::new("distinct", "list.distinct()", 1..=1, distinct),
    Function::new("flatten", "list.flatten(depth)", 1..=2, flatten),
    Function::new("lists.range", "lists.range(n)", 1..=1, range),
    Function::new("merge", "merge(map, map)", 2..=2, merge),
    Function::new("range", "range(n)", 1..=1, range),
    Function::new("reverse", "list.reverse()", 1..=1, reverse),
    Function::new("size", "size(value)", 1..=1, size),
    Function::new("slice", "list.slice(start, end)", 3..=3, slice),
    Function::new("sort", "list.sort()", 1..=1, sort),
    Function::new("sum", "sum(list)", 1..=1, sum),
];

/// A list of the last item alone, if there is one.
pub static TAIL: Function = Function::new("last", "list.last()", 1..=1, |_, arguments| {
    let [List(items)] = arguments else { return Err(Failure::Types) };
    Ok(Value::list(items.last().into_iter().cloned().collect())?)
});

fn size(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    match arguments {
        [List(items)] => Ok(int(items.len())),
        [Map(map)] => Ok(int(map.len())),
        [Text(text, _)] => meter.bytes(text.len() / 8).map(|()| int(text.chars().count())),
        _ => Err(Failure::Types),
    }
}

fn range(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let [Int(end)] = arguments else { return Err(Failure::Types) };
    let count =
        usize::try_from(*end).map_err(|_| Failure::invalid(format!("a range cannot have {end} items")))?;
    if count > RANGE_ITEMS {
        return Err(Failure::Limit(format!(
            "a range of {count} is longer than the limit of {RANGE_ITEMS} items"
        )));
    }
    meter.steps(count)?;
    Ok(Value::list((0..*end).map(Int).collect())?)
}

fn sum(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let [List(items)] = arguments else { return Err(Failure::Types) };
    meter.steps(items.len())?;
    let zero = match items.first() {
        Some(Value::Duration(_)) => Value::Duration(jiff::SignedDuration::ZERO),
        _ => Int(0),
    };
    items.iter().try_fold(zero, |total, item| Operator::Add.apply(meter, &total, item))
}

fn merge(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let [Map(base), Map(changes)] = arguments else { return Err(Failure::Types) };
    // Each entry of the smaller map can make one leaf of the larger be copied.
    const LEAF_ENTRIES: usize = 64;
    let (smaller, larger) = if changes.len() <= base.len() { (changes, base) } else { (base, changes) };
    meter.steps(2 * (smaller.len() + larger.len().min(LEAF_ENTRIES * smaller.len())))?;
    meter.bytes(smaller.key_bytes())?;
    Ok(Map(base.merge(changes)?))
}

fn reverse(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    match arguments {
        [List(items)] => meter
            .steps(items.len())
            .and_then(|()| Ok(Value::list(items[..].iter().rev().cloned().collect())?)),
        [Text(text, _)] => {
            meter.bytes(text.len() * 4).map(|()| text.chars().rev().collect::<String>().into())
        }
        _ => Err(Failure::Types),
    }
}

fn slice(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let [List(items), Int(start), Int(end)] = arguments else { return Err(Failure::Types) };
    let bounds = usize::try_from(*start).ok().zip(usize::try_from(*end).ok());
    let part = bounds.and_then(|(start, end)| items.slice(start..end)).ok_or_else(|| {
        Failure::invalid(format!(
            "the slice from {start} to {end} is out of range for a list of {}",
            items.len()
        ))
    })?;
    meter.steps(part.len())?;
    Ok(List(part))
}

fn flatten(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    fn gather(meter: &mut Meter, items: &[Value], depth: i64, flat: &mut Vec<Value>) -> Outcome<()> {
        meter.steps(items.len())?;
        for item in items {
            match item {
                List(inner) if depth > 0 => gather(meter, inner, depth - 1, flat)?,
                _ => flat.push(item.clone()),
            }
        }
        Ok(())
    }
    let (items, depth) = match arguments {
        [List(items)] => (items, 1),
        [List(_), Int(..0)] => return Err(Failure::invalid("the depth of `flatten` cannot be negative")),
        [List(items), Int(depth)] => (items, *depth),
        _ => return Err(Failure::Types),
    };
    let mut flat = Vec::new();
    gather(meter, items, depth, &mut flat)?;
    Ok(Value::list(flat)?)
}

fn distinct(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let [list @ List(items)] = arguments else { return Err(Failure::Types) };
    meter.steps(items.len() * 4)?;
    meter.bytes(list.size() * 4)?;
    let mut seen = BTreeSet::new();
    let is_new = |item: &&Value| {
        let mut key = String::new();
        write_distinct_key(item, &mut key);
        seen.insert(key)
    };
    Ok(Value::list(items.iter().filter(is_new).cloned().collect())?)
}

/// A text that is the same for equal values, and for no others.
fn write_distinct_key(value: &Value, key: &mut String) {
    match (value, value.to_big_decimal()) {
        (_, Some(number)) => _ = write!(key, "{}", number.normalized().to_scientific_notation()),
        (List(items), _) => {
            _ = write!(key, "[{}:", items.len());
            items.iter().for_each(|item| write_distinct_key(item, key));
        }
        (Map(map), _) => {
            _ = write!(key, "{{{}:", map.len());
            for (name, item) in map.iter() {
                _ = write!(key, "{}:{name}", name.len());
                write_distinct_key(item, key);
            }
        }
        _ => key.extend([value.kind(), &value.to_json()]),
    }
    key.push(',');
}

fn sort(meter: &mut Meter, arguments: &[Value]) -> Outcome {
    let [List(items)] = arguments else { return Err(Failure::Types) };
    sort_by_keys(meter, items, items)
}

/// Stable. `keys` has one key for each item.
pub fn sort_by_keys(meter: &mut Meter, items: &[Value], keys: &[Value]) -> Outcome {
    meter.steps(items.len())?;
    let rounds = items.len().max(1).ilog2() as usize + 1;
    meter.bytes(keys.iter().map(|key| (4 + key.size()) * rounds).sum())?;
    if let Some(odd) = keys.iter().find(|key| operators::order(&keys[0], key).is_none()) {
        return Err(Failure::invalid(format!(
            "{} and {} have no order to sort by",
            keys[0].kind(),
            odd.kind()
        )));
    }
    let mut positions: Vec<usize> = (0..items.len()).collect();
    positions.sort_by(|a, b| operators::order(&keys[*a], &keys[*b]).unwrap_or(Ordering::Equal));
    Ok(Value::list(positions.into_iter().map(|position| items[position].clone()).collect())?)
}
