//! The recent task inputs of one stream. The node sends only what has changed in them, and says when to evict each.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tonic::Status;

use crate::api::Task;
use crate::api::task::InputPatch;

#[derive(Default)]
pub(super) struct InputCache(FxHashMap<u64, Arc<String>>);

impl InputCache {
    /// Takes the task's whole input. An error must end the stream.
    pub fn take_input(&mut self, task: &mut Task) -> Result<Arc<String>, Status> {
        let replacement = std::mem::take(&mut task.input_json);
        let Some(InputPatch { key, prefix_bytes, suffix_bytes }) = task.input_patch else {
            return Ok(Arc::new(replacement));
        };
        let input = self.0.entry(key).or_default();
        if (prefix_bytes, suffix_bytes) == (0, 0) {
            *input = Arc::new(replacement);
            return Ok(input.clone());
        }
        let range = input.len().checked_sub(suffix_bytes as usize).map(|end| prefix_bytes as usize..end);
        let range = range.filter(|range| input.get(range.clone()).is_some()).ok_or_else(|| {
            Status::internal(format!("the patch of input {key} does not fit its {} bytes", input.len()))
        })?;
        // The previous task has usually parsed its input by now, so this copies nothing.
        Arc::make_mut(input).replace_range(range, &replacement);
        Ok(input.clone())
    }

    pub fn evict_inputs(&mut self, keys: &[u64]) {
        keys.iter().for_each(|key| _ = self.0.remove(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply_patch(
        cache: &mut InputCache,
        prefix_bytes: u32,
        text: &str,
        suffix_bytes: u32,
    ) -> Option<Arc<String>> {
        let input_patch = Some(InputPatch { key: 7, prefix_bytes, suffix_bytes });
        cache.take_input(&mut Task { input_json: text.into(), input_patch, ..Task::default() }).ok()
    }

    #[test]
    fn a_patch_leaves_an_earlier_tasks_input_unchanged() {
        let mut cache = InputCache::default();
        let first = apply_patch(&mut cache, 0, "[1]", 0).unwrap();
        let second = apply_patch(&mut cache, 2, ",2", 1).unwrap();
        assert_eq!([first.as_str(), second.as_str()], ["[1]", "[1,2]"]);
    }

    #[test]
    fn a_patch_that_does_not_fit_is_an_error() {
        let mut cache = InputCache::default();
        apply_patch(&mut cache, 0, "\"é\"", 0).unwrap();
        for (prefix_bytes, suffix_bytes) in [(2, 0), (0, 5), (3, 3)] {
            assert_eq!(apply_patch(&mut cache, prefix_bytes, "", suffix_bytes), None);
        }
        cache.evict_inputs(&[7]);
        assert_eq!(apply_patch(&mut cache, 1, "", 0), None);
    }
}
