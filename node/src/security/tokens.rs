//! The tokens file: lines of `ROLE NAME TOKEN`.

use std::str::FromStr;
use std::sync::Arc;

use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use rustc_hash::FxHashMap;
use tonic::metadata::AsciiMetadataValue;

use super::{Role, SecurityError};

/// A shorter token may be guessed.
const SOUND_LENGTH: usize = 16;

/// Whose a token is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub role: Role,
    pub name: Arc<str>,
}

impl Caller {
    /// Every caller of a node that has no tokens.
    pub(crate) const ANONYMOUS: &str = "anonymous";
}

/// Tokens are looked up by their digests, so the time that a lookup takes says nothing about how much of a
/// guess was right, and does not grow with their number.
#[derive(Default)]
pub struct Tokens {
    callers: FxHashMap<[u8; SHA256_OUTPUT_LEN], Caller>,
    for_peers: Option<AsciiMetadataValue>,
}

impl Tokens {
    pub(crate) fn caller(&self, token: &[u8]) -> Option<&Caller> {
        self.callers.get(&fingerprint(token))
    }

    /// The `authorization` header with the first `node` token.
    pub(crate) fn for_peers(&self) -> Result<&AsciiMetadataValue, SecurityError> {
        let missing =
            || SecurityError("a cluster needs a token with the role `node`, for its peers".to_owned());
        self.for_peers.as_ref().ok_or_else(missing)
    }

    /// No error repeats a word of the line: with its words in the wrong order, any may be the token.
    fn add(&mut self, line: &str) -> Result<(), &'static str> {
        let words = Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#')));
        let [role, name, token] = words[..] else {
            return if words.is_empty() { Ok(()) } else { Err("expected ROLE NAME TOKEN") };
        };
        let role = Role::ALL.into_iter().find(|known| known.name() == role);
        let role = role.ok_or("the role must be admin, client, worker, viewer or node")?;
        tassel_engine::limits::check_name("name", name)
            .map_err(|_| "the name must have at most 1,024 bytes, and no control characters")?;
        let header =
            AsciiMetadataValue::try_from(format!("Bearer {token}")).ok().filter(|_| token.is_ascii());
        let mut header = header.ok_or("the token must be printable ASCII")?;
        header.set_sensitive(true);
        if self.callers.insert(fingerprint(token.as_bytes()), Caller { role, name: name.into() }).is_some() {
            return Err("an earlier line has the same token");
        }
        if role == Role::Node {
            self.for_peers.get_or_insert(header);
        }
        if token.len() < SOUND_LENGTH {
            tracing::warn!(
                role = role.name(),
                "a token has under {SOUND_LENGTH} characters, and may be guessed"
            );
        }
        Ok(())
    }
}

impl FromStr for Tokens {
    type Err = SecurityError;

    fn from_str(text: &str) -> Result<Self, SecurityError> {
        let mut tokens = Self::default();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            tokens.add(line).map_err(|why| SecurityError(format!("line {number}: {why}")))?;
        }
        if tokens.callers.is_empty() {
            return Err(SecurityError("it has no line of the form ROLE NAME TOKEN".to_owned()));
        }
        Ok(tokens)
    }
}

fn fingerprint(token: &[u8]) -> [u8; SHA256_OUTPUT_LEN] {
    digest(&SHA256, token).as_ref().try_into().expect("the length of a digest is fixed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_save_it() {
        let text = "\u{feff}# ours\r\n\r\n admin\tzoë  a#b # on call\r\nnode n1 first\r\nnode n2 second";
        let tokens: Tokens = text.parse().unwrap();
        assert_eq!(tokens.caller(b"a#b"), Some(&Caller { role: Role::Admin, name: "zoë".into() }));
        assert_eq!(tokens.caller(b"second").unwrap().role, Role::Node);
        assert_eq!((tokens.caller(b"a"), tokens.caller(b"")), (None, None));
        assert_eq!(tokens.for_peers().unwrap(), "Bearer first");
    }

    #[test]
    fn a_mistake_is_named_by_its_line_and_not_quoted() {
        for (text, expected) in [
            ("# none", "no line"),
            ("\nadmin s3cret", "line 2: expected"),
            ("admin a s3cret more", "line 1: expected"),
            ("s3cret admin a", "line 1: the role"),
            ("admin a s3creté", "line 1: the token"),
            ("admin s3cret\u{1} a", "line 1: the name"),
            ("admin a s3cret\nviewer b s3cret", "line 2: an earlier line"),
        ] {
            let error = text.parse::<Tokens>().err().unwrap().to_string();
            assert!(error.contains(expected) && !error.contains("s3cret"), "{error}");
        }
    }
}
