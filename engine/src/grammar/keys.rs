//! Every key of the language, with its type and the description that editors show.

use super::Key;
use super::ValueType::{self, *};

const fn define_key(name: &'static str, value_type: ValueType, description: &'static str) -> Key {
    Key { name, value_type, description }
}

// Kinds of step and event branch

pub const DO: Key = define_key("do", Steps, "Steps to run in order.");
pub const LET: Key = define_key("let", Variables, "Declares variables for the rest of this list.");
pub const SET: Key = define_key("set", Variables, "Assigns to variables that are already declared.");
pub const LOG: Key = define_key("log", Any, "Adds a line to the instance's history.");
pub const IF: Key = define_key("if", Condition, "Runs `then` if the condition holds, and `else` if not.");
pub const SWITCH: Key =
    define_key("switch", Cases, "Runs the first case that holds. The last may omit `when`.");
pub const WHILE: Key = define_key(
    "while",
    Condition,
    "Runs `do` for as long as the condition holds, testing before each round.",
);
pub const FOR: Key =
    define_key("for", Variable, "Runs `do` once per item of `in`, with the item in this variable.");
pub const PARALLEL: Key = define_key("parallel", Steps, "Starts every branch, and ends when all have.");
pub const GROUP: Key = define_key(
    "group",
    Cases,
    "Runs members whenever their `when` holds, until nothing is left to run or `until` holds.",
);
pub const TASK: Key =
    define_key("task", Text, "Hands work to a worker that serves this name, and waits for the result.");
pub const RECEIVE: Key =
    define_key("receive", Text, "Takes the oldest message of this queue, waiting if there is none.");
pub const REPLY: Key =
    define_key("reply", Any, "Answers the sender of the message that the nearest earlier `receive` took.");
pub const BOOKMARK: Key = define_key("bookmark", Text, "Waits to be resumed by this name.");
pub const SLEEP: Key = define_key("sleep", Text, "Waits for a duration such as `90s`, or until a timestamp.");
pub const EVERY: Key = define_key(
    "every",
    Duration,
    "In `meanwhile` and in a state: a timer that is set again each time its `do` ends.",
);
pub const LISTEN: Key =
    define_key("listen", Branches, "Waits for the first of several events, then runs that branch's `do`.");
pub const MACHINE: Key = define_key("machine", States, "A state machine: its states by name.");
pub const CALL: Key =
    define_key("call", Text, "Runs this workflow as a child instance, and waits for its output.");
pub const START: Key =
    define_key("start", Text, "Starts an independent instance of this workflow, unless its id exists.");
pub const SEND: Key =
    define_key("send", Text, "Sends a message to this queue of the instance `to`, exactly once.");
pub const PUBLISH: Key =
    define_key("publish", Text, "Publishes a message under this queue and `key`, for exactly one receiver.");
pub const SQL: Key = define_key(
    "sql",
    Text,
    "One statement that commits with the instance's state. Bind `$1`, `$2`… from `params`.",
);
pub const TRANSACTION: Key = define_key(
    "transaction",
    Steps,
    "Steps that never wait. Their SQL and messages commit together or not at all.",
);
pub const PERSIST: Key = define_key("persist", Null, "Commits now, then goes on.");
pub const THROW: Key = define_key("throw", Text, "Raises a fault of this type.");
pub const RETHROW: Key = define_key("rethrow", Null, "In a `catch`: raises its fault again.");
pub const COMPENSATE: Key = define_key(
    "compensate",
    OptionalText,
    "Runs the `undo` of completed steps now, newest first; with an id, of that step alone.",
);
pub const CONFIRM: Key = define_key(
    "confirm",
    OptionalText,
    "Drops the `undo` of completed steps; with an id, of that step alone.",
);
pub const BREAK: Key = define_key("break", Null, "Leaves the nearest loop.");
pub const GOTO: Key = define_key("goto", Text, "Leaves the current state for this one.");
pub const RETURN: Key = define_key("return", Any, "Ends the workflow. A value replaces `output`.");
pub const USE: Key = define_key("use", Text, "Runs a custom activity that is registered with the node.");

// Their fields

pub const THEN: Key = define_key("then", Steps, "Runs if the condition holds.");
pub const ELSE: Key = define_key("else", Steps, "Runs if the condition does not hold.");
pub const IN: Key = define_key("in", List, "The items: a list, or CEL that gives one.");
pub const INDEX: Key = define_key("index", Variable, "A variable for the round's position, from 0.");
pub const CONCURRENCY: Key = define_key(
    "concurrency",
    Concurrency,
    "How many rounds may run at once: a number or `all`. The default is 1.",
);
pub const UNTIL: Key =
    define_key("until", Condition, "Once this holds, what is running is cancelled and the step completes.");
pub const COLLECT: Key =
    define_key("collect", Any, "CEL, evaluated as each round ends. `into` gets these values in item order.");
pub const INTO: Key =
    define_key("into", Variable, "The variable that gets the result. It is declared if it is not visible.");
pub const INPUT: Key = define_key("input", Any, "The input of the task or workflow.");
pub const CANCEL_TIMEOUT: Key = define_key(
    "cancel_timeout",
    Duration,
    "How long a cancel waits for an attempt that a worker may hold. The default is `5m` for a task with an `undo`, and otherwise `0s`.",
);
pub const KEY: Key = define_key("key", Scalar, "The key of a published message, compared as text.");
pub const INITIAL: Key = define_key("initial", Text, "The state to enter first.");
pub const INSTANCE: Key = define_key(
    "instance",
    Id,
    "The id of the new instance. Later attempts of a `call` add `-2`, `-3` and so on.",
);
pub const TO: Key = define_key("to", Id, "The id of the receiving instance.");
pub const DATA: Key = define_key("data", Any, "The data of the message or fault.");
pub const TTL: Key =
    define_key("ttl", Duration, "How long the message waits for a receiver. The default is `24h`.");
pub const PARAMS: Key = define_key("params", List, "The values of `$1`, `$2`…");
pub const ROWS: Key = define_key(
    "rows",
    Count { min: 0 },
    "Rejects the statement unless exactly this many rows were affected.",
);
pub const MESSAGE: Key = define_key("message", Any, "The fault's message.");
pub const WITH: Key = define_key("with", Any, "The custom activity's settings.");
pub const STEPS: Key = define_key("steps", Steps, "Steps that the custom activity may schedule.");
pub const ID: Key = define_key("id", Text, "A name, unique in the workflow, for history and `compensate`.");

// Modifiers

pub const MEANWHILE: Key =
    define_key("meanwhile", Branches, "Handles events, again and again, while the step runs.");
pub const TIMEOUT: Key =
    define_key("timeout", Duration, "Cancels an attempt that takes longer, then raises `tassel.timeout`.");
pub const RETRY: Key = define_key("retry", Retry, "Runs the step again after a fault.");
pub const UNDO: Key = define_key(
    "undo",
    Steps,
    "Recorded when the step completes, and run if its work is later abandoned or compensated.",
);
pub const ON_ABORT: Key = define_key(
    "on_abort",
    Steps,
    "Runs when the step started and is cancelled, or a fault unwinds through it.",
);
pub const CATCH: Key = define_key(
    "catch",
    Handlers,
    "Handles faults. The first entry that fits runs, and the workflow goes on after the step.",
);
pub const FINALLY: Key =
    define_key("finally", Steps, "Runs last, however the step ends, unless the instance is terminated.");

// Maps other than steps

/// Beside its modifiers.
pub const WORKFLOW_KEYS: &[Key] = &[
    define_key("name", Text, "The name by which the workflow is started and called."),
    DO,
    define_key("description", Text, "What the workflow is for."),
    define_key("input_schema", Schema, "A JSON Schema that the input must fit, checked at start."),
    define_key("vars", Variables, "Variables of the whole workflow, with their first values."),
    define_key("output", Any, "The instance's result, evaluated last."),
    define_key(
        "unhandled",
        OneOf(&["incident", "fail"]),
        "What an uncaught fault of the engine or an untyped task failure does. By default it is an incident.",
    ),
    define_key("retention", Duration, "How long an ended instance is kept. By default, for ever."),
];

pub const RETRY_KEYS: &[Key] = &[
    define_key("attempts", Count { min: 1 }, "Attempts in all. The default is 20."),
    define_key("delay", Duration, "The wait before the second attempt. The default is `1s`."),
    define_key("backoff", Factor, "What each further wait is multiplied by. The default is 2."),
    define_key("max_delay", Duration, "The longest wait. The default is the larger of `5m` and `delay`."),
    define_key("errors", Texts, "Fault types to retry, besides `tassel.task` and `tassel.timeout`."),
    define_key(
        "max_deliveries",
        Count { min: 1 },
        "For a `task`: after this many lost deliveries, an attempt fails with `tassel.worker_lost`. The default is 10.",
    ),
];

pub const CASE_KEYS: &[Key] = &[define_key("when", Condition, "The condition under which `do` runs."), DO];

pub const HANDLER_KEYS: &[Key] = &[
    define_key("error", Texts, "The fault type or types to handle. Without it, any."),
    define_key("do", Steps, "Runs with the fault in `error`: its `type`, `message` and `data`."),
];

pub const STATE_KEYS: &[Key] = &[
    define_key("vars", Variables, "Variables that are fresh for each visit."),
    define_key("entry", Steps, "Runs when the state is entered."),
    define_key("exit", Steps, "Runs when `goto` leaves the state."),
    define_key("listen", Branches, "The events that the state and its inner states wait for."),
    define_key("final", Flag, "For a top-level state: the machine completes after its `entry`."),
    define_key("machine", States, "Inner states by name."),
    INITIAL,
];

/// Beside its kind and the fields of that.
pub const BRANCH_KEYS: &[Key] = &[define_key("do", Steps, "Runs when the event comes."), ID];
