//! Finds each `${…}` in a text.

use std::ops::Range;

/// The ranges of the expressions inside `${` and `}`; or the offset of a `${` that nothing closes.
pub fn find_all(text: &str) -> Result<Vec<Range<usize>>, usize> {
    let mut found = Vec::new();
    let mut position = 0;
    while let Some(offset) = text[position..].find("${") {
        let start = position + offset + 2;
        position = closing_brace(text.as_bytes(), start).ok_or(start - 2)?;
        found.push(start..position);
    }
    Ok(found)
}

/// Skips the braces of CEL's maps, and those inside its strings.
fn closing_brace(text: &[u8], mut position: usize) -> Option<usize> {
    let mut depth = 0;
    loop {
        match text.get(position)? {
            b'}' if depth == 0 => return Some(position),
            b'}' => depth -= 1,
            b'{' => depth += 1,
            b'\'' | b'"' => position = last_quote(text, position)?,
            _ => {}
        }
        position += 1;
    }
}

fn last_quote(text: &[u8], start: usize) -> Option<usize> {
    let triple = [text[start]; 3];
    let quotes = if text[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let is_raw = matches!(text[start - 1], b'r' | b'R');
    let mut position = start + quotes.len();
    while !text.get(position..)?.starts_with(quotes) {
        position += if !is_raw && *text.get(position)? == b'\\' { 2 } else { 1 };
    }
    Some(position + quotes.len() - 1)
}
