//! The limits that keep one instance from hurting another. `docs/language.md` lists them for users.

/// Any one value, measured as JSON.
pub const PAYLOAD_BYTES: usize = 16 << 20;
/// All the data of one instance.
pub const INSTANCE_BYTES: usize = 128 << 20;
/// The text of one definition, with its aliases written out.
pub const DEFINITION_BYTES: usize = 4 << 20;
/// Lists and maps inside each other in a definition. A nested step takes two to five levels.
pub const DEFINITION_DEPTH: usize = 400;
/// Steps inside each other.
pub const STEP_DEPTH: usize = 128;
/// The branches of one `listen`, `meanwhile` or state, and the members of one `group`. Each event looks at all.
pub const BRANCHES: usize = 1000;
/// An id or a name.
pub const NAME_BYTES: usize = 1024;
/// Messages that wait in the queues of one instance.
pub const UNREAD_MESSAGES: usize = 100_000;
/// Activities of one instance that have started and not ended.
pub const LIVE_ACTIVITIES: usize = 100_000;
/// Instances that wait for each other through `call`.
pub const CALL_DEPTH: u32 = 10_000;
/// Lists and maps inside each other in a value.
pub const VALUE_DEPTH: usize = 64;
/// The text of one expression.
pub const EXPRESSION_BYTES: usize = 16 << 10;
/// Brackets, calls and operators inside each other in an expression.
pub const EXPRESSION_DEPTH: usize = 64;
/// The work of evaluating one field. A step is an operation, an item of a list or 32 bytes of text.
pub const EXPRESSION_STEPS: usize = 10_000_000;
/// The list that `range` makes.
pub const RANGE_ITEMS: usize = 1_000_000;
/// The text of a regular expression.
pub const PATTERN_BYTES: usize = 1024;

/// Refuses a name that is empty, too long or holds a control character. `what` is, say, "instance id".
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    if name.is_empty() {
        return Err(format!("the {what} is empty"));
    }
    if name.len() > NAME_BYTES {
        return Err(format!("the {what} has {} bytes, over the limit of {NAME_BYTES}", name.len()));
    }
    match name.chars().find(|c| c.is_control()) {
        Some(control) => Err(format!("the {what} holds the control character U+{:04X}", u32::from(control))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_short_visible_text() {
        assert_eq!(check_name("id", "заказ 7/α"), Ok(()));
        assert_eq!(check_name("id", &"x".repeat(NAME_BYTES)), Ok(()));
        assert!(check_name("id", &"x".repeat(NAME_BYTES + 1)).unwrap_err().contains("1024"));
        assert_eq!(check_name("id", "").unwrap_err(), "the id is empty");
        assert!(check_name("id", "a\nb").unwrap_err().contains("U+000A"));
    }
}
