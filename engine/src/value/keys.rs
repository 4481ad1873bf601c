//! Large values are mostly lists of records, which repeat their keys.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Below this, looking keys up would cost more than it saves.
const LEAST_BYTES: usize = 16 << 10;
/// More than records have. Past it, keys are data.
const MOST_KEYS: usize = 256;

/// Lets the maps of one value that is being read share their keys.
#[derive(Default)]
pub(super) struct Keys(Option<RefCell<BTreeSet<Arc<str>>>>);

impl Keys {
    pub fn for_input_of(bytes: usize) -> Keys {
        Keys((bytes >= LEAST_BYTES).then(RefCell::default))
    }

    pub fn share(&self, key: &str) -> Arc<str> {
        let Some(mut known) = self.0.as_ref().map(RefCell::borrow_mut) else { return key.into() };
        known.get(key).cloned().unwrap_or_else(|| {
            let key = Arc::<str>::from(key);
            if known.len() < MOST_KEYS {
                known.insert(key.clone());
            }
            key
        })
    }
}
