//! Validates JSON, and rewrites it in canonical form, in one pass that builds no tree.

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use super::{Escapes, JsonText, write_string};
use crate::limits::{PAYLOAD_BYTES, VALUE_DEPTH};
use crate::value::{Value, ValueError};

pub fn read_value(source: &str) -> Result<Value, ValueError> {
    let parser = Jiter::new(source.as_bytes());
    let mut writer = CanonicalWriter {
        source,
        parser,
        output: Output { source, text: String::new(), pending: 0..0 },
        members: Vec::new(),
        scratch: String::new(),
    };
    writer.read_document().map_err(|failure| match failure {
        Failure::Value(error) => error,
        // jiter says this only of a leading surrogate that has no partner.
        Failure::Syntax(error) => ValueError::Json(
            error
                .description(&writer.parser)
                .replace("unexpected end of hex escape", "lone surrogate in hex escape"),
        ),
    })
}

#[derive(Debug)]
pub(super) enum Failure {
    Syntax(JiterError),
    Value(ValueError),
}

impl From<JiterError> for Failure {
    fn from(error: JiterError) -> Failure {
        Failure::Syntax(error)
    }
}

impl From<ValueError> for Failure {
    fn from(error: ValueError) -> Failure {
        Failure::Value(error)
    }
}

/// Of a list or a map. Both are 0 for any other value.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub depth: u8,
    pub item_count: u32,
}

impl Extent {
    pub const EMPTY_COLLECTION: Extent = Extent { depth: 1, item_count: 0 };

    pub fn add_item(&mut self, item_depth: u8) {
        *self = Extent { depth: self.depth.max(item_depth + 1), item_count: self.item_count + 1 };
    }
}

/// An entry of a map that is being written.
struct Member<'j> {
    key: Cow<'j, str>,
    /// Its key and value in the output.
    range: Range<usize>,
    depth: u8,
}

/// Most of the output equals the source, so it is copied in long runs instead of token by token.
struct Output<'j> {
    source: &'j str,
    text: String,
    /// A range of `source` that follows `text`.
    pending: Range<usize>,
}

impl Output<'_> {
    fn len(&self) -> usize {
        self.text.len() + self.pending.len()
    }

    fn copy_source(&mut self, range: Range<usize>) {
        if range.start != self.pending.end {
            self.flush();
            self.pending.start = range.start;
        }
        self.pending.end = range.end;
    }

    fn push_punctuation(&mut self, byte: u8) {
        if self.source.as_bytes().get(self.pending.end) == Some(&byte) {
            self.pending.end += 1;
        } else {
            self.flush().push(byte.into());
        }
    }

    fn flush(&mut self) -> &mut String {
        self.text.push_str(&self.source[self.pending.clone()]);
        self.pending.start = self.pending.end;
        &mut self.text
    }
}

struct CanonicalWriter<'j> {
    source: &'j str,
    parser: Jiter<'j>,
    output: Output<'j>,
    /// Those of all open maps, outermost first.
    members: Vec<Member<'j>>,
    scratch: String,
}

impl<'j> CanonicalWriter<'j> {
    fn read_document(&mut self) -> Result<Value, Failure> {
        let peek = self.parser.peek()?;
        let value = if matches!(peek, Peek::Array | Peek::Object) {
            self.output.text.reserve(self.source.len().min(PAYLOAD_BYTES));
            let extent = self.write_value(peek, VALUE_DEPTH)?;
            if self.output.len() > PAYLOAD_BYTES {
                return Err(ValueError::TooLarge.into());
            }
            JsonText::new(self.output.flush()).into_value(extent)
        } else {
            read_scalar(&mut self.parser, self.source, peek)?
        };
        self.parser.finish()?;
        Ok(value)
    }

    fn write_value(&mut self, peek: Peek, levels_left: usize) -> Result<Extent, Failure> {
        let start = self.parser.current_index();
        match peek {
            Peek::Array | Peek::Object if levels_left == 0 => return Err(ValueError::TooDeep.into()),
            Peek::Array => return self.write_list(levels_left - 1),
            Peek::Object => return self.write_map(levels_left - 1),
            Peek::String => {
                let text = self.parser.known_str()?;
                // jiter borrows a string from the source unless it has escapes. Such a string is already canonical.
                match self.source.substr_range(text) {
                    Some(_) => self.output.copy_source(start..self.parser.current_index()),
                    None => write_string(text, Escapes::of(text), self.output.flush()),
                }
            }
            _ if peek.is_num() => match read_number_token(&mut self.parser, self.source, peek)? {
                token if is_canonical_number(token) => self.output.copy_source(start..start + token.len()),
                token => Value::parse_number(token)?.write_json(self.output.flush()),
            },
            _ => {
                read_scalar(&mut self.parser, self.source, peek)?;
                self.output.copy_source(start..self.parser.current_index());
            }
        }
        Ok(Extent::default())
    }

    fn write_list(&mut self, levels_left: usize) -> Result<Extent, Failure> {
        let mut extent = Extent::EMPTY_COLLECTION;
        self.output.push_punctuation(b'[');
        let mut next = self.parser.known_array()?;
        while let Some(peek) = next {
            if extent.item_count > 0 {
                self.output.push_punctuation(b',');
            }
            extent.add_item(self.write_value(peek, levels_left)?.depth);
            next = self.parser.array_step()?;
        }
        self.output.push_punctuation(b']');
        Ok(extent)
    }

    fn write_map(&mut self, levels_left: usize) -> Result<Extent, Failure> {
        let (source, first_member) = (self.source, self.members.len());
        let keep_key = |key: &str| match source.substr_range(key) {
            Some(range) => (Cow::Borrowed(&source[range]), Some(range.start - 1..range.end + 1)),
            None => (Cow::Owned(key.to_owned()), None),
        };
        self.output.push_punctuation(b'{');
        let mut next = self.parser.known_object()?.map(keep_key);
        while let Some((key, quoted_range)) = next {
            if self.members.len() > first_member {
                self.output.push_punctuation(b',');
            }
            let start = self.output.len();
            match quoted_range {
                Some(range) => self.output.copy_source(range),
                None => write_string(&key, Escapes::of(&key), self.output.flush()),
            }
            self.output.push_punctuation(b':');
            let peek = self.parser.peek()?;
            let depth = self.write_value(peek, levels_left)?.depth;
            self.members.push(Member { key, range: start..self.output.len(), depth });
            next = self.parser.next_key()?.map(keep_key);
        }
        let extent = self.sort_members(first_member);
        self.members.truncate(first_member);
        self.output.push_punctuation(b'}');
        Ok(extent)
    }

    /// Sorts the members at the end of the output by key, and keeps the last of each key.
    fn sort_members(&mut self, first_member: usize) -> Extent {
        // Keys usually differ within a byte or two, which costs less than a call of `memcmp`.
        let compare_keys = |a: &Member, b: &Member| a.key.bytes().cmp(b.key.bytes());
        let (members, mut extent) = (&mut self.members[first_member..], Extent::EMPTY_COLLECTION);
        if members.is_sorted_by(|a, b| compare_keys(a, b).is_lt()) {
            members.iter().for_each(|member| extent.add_item(member.depth));
            return extent;
        }
        let (output, start) = (self.output.flush(), members[0].range.start);
        output[start..].clone_into(&mut self.scratch);
        output.truncate(start);
        // The sort is stable, so of the members with one key the last that was written is last.
        members.sort_by(compare_keys);
        for member in members.chunk_by(|a, b| compare_keys(a, b).is_eq()).filter_map(<[_]>::last) {
            output.push_str(&self.scratch[member.range.start - start..member.range.end - start]);
            output.push(',');
            extent.add_item(member.depth);
        }
        output.pop();
        extent
    }
}

pub(super) fn read_scalar(parser: &mut Jiter, source: &str, peek: Peek) -> Result<Value, Failure> {
    Ok(match peek {
        Peek::Null => parser.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => Value::Bool(parser.known_bool(peek)?),
        Peek::String => Value::text(parser.known_str()?)?,
        _ => Value::parse_number(read_number_token(parser, source, peek)?)?,
    })
}

fn read_number_token<'j>(parser: &mut Jiter, source: &'j str, peek: Peek) -> Result<&'j str, JiterError> {
    let start = parser.current_index();
    parser.known_number_bytes(peek)?;
    Ok(&source[start..parser.current_index()])
}

/// Recognises the usual spellings without parsing them. A double holds any 15 digits, and prints without an exponent
/// from 0.0001 up.
fn is_canonical_number(token: &str) -> bool {
    let digits = token.strip_prefix('-').unwrap_or(token);
    if digits.len() > 16 || digits.bytes().any(|byte| byte > b'9') {
        return false;
    }
    if digits.contains('.') { !digits.ends_with('0') && !digits.starts_with("0.0000") } else { token != "-0" }
}
