//! A chunk's number says how long it is kept, and references name chunks in a shorter form.

use std::ops::RangeInclusive;

/// A permanent chunk's number is this plus its serial.
const PERMANENT: u64 = 1 << 60;

/// The numbers of the chunks that only the snapshot holds. All that exist are live, so a load reads the whole range.
pub const TRANSIENT_CHUNKS: RangeInclusive<u64> = 0..=PERMANENT - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifetime {
    /// Dropped with the last reference from the snapshot.
    Transient,
    /// The history may refer to it, so it goes only with the instance. It refers to no transient chunk.
    Permanent,
}

/// A chunk's serial, which counts from 1 in each incarnation, and its lifetime in the lowest bit. A chunk refers
/// only to lower ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference(pub u64);

impl Reference {
    pub fn new(serial: u64, lifetime: Lifetime) -> Reference {
        Reference(serial << 1 | u64::from(lifetime == Lifetime::Permanent))
    }

    pub fn from_number(number: u64) -> Reference {
        Reference::new(
            number % PERMANENT,
            if number < PERMANENT { Lifetime::Transient } else { Lifetime::Permanent },
        )
    }

    pub fn to_number(self) -> u64 {
        (self.0 >> 1) % PERMANENT + (self.0 & 1) * PERMANENT
    }

    pub fn get_lifetime(self) -> Lifetime {
        if self.0 & 1 == 1 { Lifetime::Permanent } else { Lifetime::Transient }
    }
}

/// The permanent ones, each once. Whatever holds them lists them, so that a load can find them without decoding it.
pub fn list_permanent(references: &[Reference]) -> Vec<u64> {
    let permanent = references.iter().filter(|reference| reference.get_lifetime() == Lifetime::Permanent);
    let mut list = Vec::from_iter(permanent.map(|reference| reference.0));
    list.sort_unstable();
    list.dedup();
    list
}
