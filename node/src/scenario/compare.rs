//! Says how a value differs from what was expected.

use tassel_engine::Value;

const SHOWN_CHARACTERS: usize = 400;

/// `None` if they are equal.
pub(super) fn difference(what: &str, expected: &Value, actual: &Value) -> Option<String> {
    if expected == actual {
        return None;
    }
    let mut text =
        format!("{what} differs\n  expected: {}\n    actual: {}", show(Some(expected)), show(Some(actual)));
    let mut path = String::new();
    let (expected, actual) = first_difference(expected, actual, &mut path);
    if !path.is_empty() {
        text += &format!("\n  first at {path}: expected {}, got {}", show(expected), show(actual));
    }
    Some(text)
}

fn first_difference<'a>(
    expected: &'a Value,
    actual: &'a Value,
    path: &mut String,
) -> (Option<&'a Value>, Option<&'a Value>) {
    let differs = |(_, expected, actual): &(String, Option<&Value>, Option<&Value>)| expected != actual;
    let part = match (expected, actual) {
        (Value::List(expected), Value::List(actual)) => (0..expected.len().max(actual.len()))
            .map(|index| (format!("[{index}]"), expected.get(index), actual.get(index)))
            .find(differs),
        (Value::Map(expected), Value::Map(actual)) => (expected.iter().chain(actual.iter()))
            .map(|(key, _)| (format!(".{key}"), expected.get(key), actual.get(key)))
            .find(differs),
        _ => None,
    };
    let Some((step, expected, actual)) = part else { return (Some(expected), Some(actual)) };
    *path += &step;
    expected
        .zip(actual)
        .map_or((expected, actual), |(expected, actual)| first_difference(expected, actual, path))
}

fn show(value: Option<&Value>) -> String {
    let mut json = value.map_or_else(|| "nothing".to_owned(), Value::to_json);
    if let Some((end, _)) = json.char_indices().nth(SHOWN_CHARACTERS) {
        json.replace_range(end.., "…");
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_difference_is_named_by_its_path() {
        let value = |json| Value::from_json(json).unwrap();
        let text = difference("output", &value(r#"{"a":[1,2]}"#), &value(r#"{"a":[1]}"#)).unwrap();
        assert!(text.ends_with("first at .a[1]: expected 2, got nothing"), "{text}");
        assert_eq!(difference("output", &value("[1.0]"), &value("[1]")), None);
    }
}
