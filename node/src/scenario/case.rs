//! The cases of a scenario file, read as strictly as a definition is.

use std::collections::BTreeMap;
use std::time::Duration;

use tassel_engine::expr::{Scope, Template};
use tassel_engine::source::{Diagnostic, Diagnostics, Entry, Node, Source, Span, did_you_mean};
use tassel_engine::{Status, Value, parse_duration};

use crate::model::Operation;

pub(super) struct Case {
    pub name: String,
    pub span: Span,
    /// Each a path or a definition.
    pub workflow: Node,
    pub uses: Vec<Node>,
    pub input: Value,
    pub schema: Vec<String>,
    pub tasks: BTreeMap<String, Vec<TaskAnswer>>,
    pub script: Vec<Line>,
    pub expect: Expectation,
}

pub(super) struct TaskAnswer {
    pub after: Duration,
    /// The result, or the failure's data.
    pub value: Template<()>,
    /// The failure's type, which is empty for `fail`, and its message.
    pub failure: Option<(String, Template<()>)>,
    /// Set if the delivery ends without a result: the name of the worker that loses it.
    pub lost_by: Option<String>,
}

pub(super) struct Line {
    pub span: Span,
    pub act: Act,
    pub data: Value,
    pub refused: bool,
}

pub(super) enum Act {
    Send(String),
    Resume(String),
    Publish { queue: String, key: String, ttl: Option<Duration> },
    Advance(Duration),
    Operate(Operation),
    Expect(Expectation),
}

/// Only what is given is compared.
#[derive(Default)]
pub(super) struct Expectation {
    pub invalid: Option<String>,
    /// By key: `status`, `error`, `output`, `log`, `tasks`, `replies`.
    pub facts: Vec<(String, Value)>,
    pub rows: Vec<(String, Value)>,
}

const ACTIONS: [(&str, Operation); 6] = [
    ("cancel", Operation::Cancel),
    ("terminate", Operation::Terminate),
    ("retry", Operation::Retry { incident: None, cause: String::new() }),
    ("skip", Operation::Skip { incident: None, cause: String::new(), value_json: String::new() }),
    ("pause", Operation::Pause),
    ("unpause", Operation::Unpause),
];

pub(super) fn read_cases(source: &Source) -> Result<Vec<Case>, Diagnostics> {
    let root = source.parse()?;
    let mut reader = Reader(Diagnostics::new(source));
    let Some(cases) = root.as_list().filter(|cases| !cases.is_empty()) else {
        let error = Diagnostic::new(root.span, "a scenario file is a list of one or more cases");
        return Err(Diagnostics::one(source, error));
    };
    let cases = cases.iter().filter_map(|case| reader.case(case)).collect();
    reader.0.finish(cases)
}

/// A task's answer sees one variable.
struct TaskScope;

impl Scope<()> for TaskScope {
    fn lookup(&self, name: &str) -> Option<()> {
        (name == "input").then_some(())
    }

    fn names(&self) -> Vec<String> {
        vec!["input".to_owned()]
    }
}

struct Reader(Diagnostics);

impl Reader {
    fn case(&mut self, node: &Node) -> Option<Case> {
        self.keys(
            node,
            "a case",
            &["name", "workflow", "uses", "input", "schema", "tasks", "script", "expect"],
        )?;
        let tasks = node.get("tasks").and_then(|tasks| self.map(tasks, "`tasks`")).unwrap_or_default();
        let tasks = tasks.iter().map(|task| {
            (
                task.key.clone(),
                items(Some(&task.value)).iter().filter_map(|it| self.task_answer(it)).collect(),
            )
        });
        Some(Case {
            tasks: tasks.collect(),
            span: node.span,
            uses: items(node.get("uses")).to_vec(),
            input: self.value(node.get("input")),
            schema: items(node.get("schema")).iter().map(|sql| self.text(sql)).collect(),
            script: items(node.get("script")).iter().filter_map(|line| self.line(line)).collect(),
            expect: node.get("expect").and_then(|expect| self.expectation(expect)).unwrap_or_default(),
            name: self.required(node, "name").map(|name| self.text(name))?,
            workflow: self.required(node, "workflow")?.clone(),
        })
    }

    fn task_answer(&mut self, node: &Node) -> Option<TaskAnswer> {
        let kind = self.kind(node, "a task's answer", &["result", "fail", "throw", "lost"])?;
        let (fields, value, message): (&[&str], _, _) = match &*kind.key {
            "result" => (&["result", "after"], Some(&kind.value), None),
            "lost" => (&["lost", "after"], None, None),
            "fail" => (&["fail", "data", "after"], node.get("data"), Some(&kind.value)),
            _ => (&["throw", "message", "data", "after"], node.get("data"), node.get("message")),
        };
        self.keys(node, &format!("`{}`", kind.key), fields)?;
        let fault_type = if kind.key == "throw" { self.text(&kind.value) } else { String::new() };
        let failure = (fault_type, self.template(message, "".into())?);
        Some(TaskAnswer {
            after: node.get("after").and_then(|after| self.duration(after)).unwrap_or_default(),
            value: self.template(value, Value::Null)?,
            failure: matches!(&*kind.key, "fail" | "throw").then_some(failure),
            lost_by: (kind.key == "lost").then(|| self.text(&kind.value)),
        })
    }

    fn line(&mut self, node: &Node) -> Option<Line> {
        let action =
            |word: &str| ACTIONS.iter().find(|(name, _)| *name == word).map(|(_, action)| action.clone());
        if let Some(action) = node.as_str().and_then(action) {
            return Some(Line {
                span: node.span,
                act: Act::Operate(action),
                data: Value::Null,
                refused: false,
            });
        }
        let kinds = [&["send", "resume", "publish", "advance", "expect"][..], &ACTIONS.map(|(name, _)| name)]
            .concat();
        let Entry { key: kind, value, .. } = self.kind(node, "a line of the script", &kinds)?;
        let (act, fields): (_, &[&str]) = match kind.as_str() {
            "send" => (Act::Send(self.text(value)), &["data", "refused"]),
            "resume" => (Act::Resume(self.text(value)), &["data", "refused"]),
            "publish" => {
                let key = self.required(node, "key").map(|key| self.text(key))?;
                let ttl = node.get("ttl").and_then(|ttl| self.duration(ttl));
                (Act::Publish { queue: self.text(value), key, ttl }, &["key", "data", "ttl", "refused"])
            }
            "advance" => (Act::Advance(self.duration(value)?), &[]),
            "expect" => (Act::Expect(self.expectation(value)?), &[]),
            word => (Act::Operate(action(word)?), &["refused"]),
        };
        self.keys(node, &format!("`{kind}`"), &[&[kind.as_str()], fields].concat())?;
        let refused = self.value(node.get("refused"));
        if !matches!(refused, Value::Null | Value::Bool(_)) {
            self.0.error(node.span, "`refused` is true or false");
        }
        let data = self.value(if kind == "skip" { Some(value) } else { node.get("data") });
        Some(Line { span: node.span, act, data, refused: refused == Value::Bool(true) })
    }

    fn expectation(&mut self, node: &Node) -> Option<Expectation> {
        let keys = ["status", "error", "output", "log", "tasks", "replies", "rows", "invalid"];
        let mut expectation = Expectation::default();
        for Entry { key, value: given, .. } in self.keys(node, "`expect`", &keys)? {
            let value = match key.as_str() {
                "invalid" => {
                    expectation.invalid =
                        Some(if given.is_null() { String::new() } else { self.text(given) });
                    continue;
                }
                "rows" => {
                    for query in self.map(given, "`rows`")? {
                        expectation.rows.push((query.key.clone(), self.value(Some(&query.value))));
                    }
                    continue;
                }
                "status" => self.status(given)?.into(),
                "log" | "tasks" => {
                    let lines = given.as_list().unwrap_or_else(|| items(Some(given)));
                    Value::list(lines.iter().map(|line| self.text(line).into()).collect()).ok()?
                }
                _ => self.value(Some(given)),
            };
            expectation.facts.push((key.clone(), value));
        }
        Some(expectation)
    }

    fn status(&mut self, node: &Node) -> Option<&'static str> {
        let (given, known) = (self.text(node), Status::ALL.map(Status::as_str));
        let status = known.into_iter().find(|status| *status == given);
        if status.is_none() {
            self.unknown(node.span, &given, "status", &known);
        }
        status
    }

    fn map<'a>(&mut self, node: &'a Node, what: &str) -> Option<&'a [Entry]> {
        let entries = node.as_map();
        if entries.is_none() {
            self.0.error(node.span, format!("{what} is a map, not {}", node.describe()));
        }
        entries
    }

    fn keys<'a>(&mut self, node: &'a Node, what: &str, known: &[&str]) -> Option<&'a [Entry]> {
        let entries = self.map(node, what)?;
        for entry in entries.iter().filter(|entry| !known.contains(&&*entry.key)) {
            self.unknown(entry.key_span, &entry.key, &format!("key of {what}"), known);
        }
        Some(entries)
    }

    /// The entry that says what kind of thing a map is.
    fn kind<'a>(&mut self, node: &'a Node, what: &str, kinds: &[&str]) -> Option<&'a Entry> {
        let entries = node.as_map().unwrap_or_default();
        let found = entries.iter().find(|entry| kinds.contains(&&*entry.key));
        if found.is_none() {
            let word = node.as_str().or(entries.first().map(|entry| &*entry.key)).unwrap_or(node.describe());
            self.unknown(node.span, word, &format!("beginning for {what}"), kinds);
        }
        found
    }

    fn unknown(&mut self, span: Span, word: &str, what: &str, known: &[&str]) {
        let help = did_you_mean(word, known).unwrap_or_else(|| format!("there are: {}", known.join(", ")));
        self.0.push(Diagnostic::new(span, format!("`{word}` is no {what}")).with_help(help));
    }

    fn required<'a>(&mut self, node: &'a Node, key: &str) -> Option<&'a Node> {
        let value = node.get(key);
        if value.is_none() {
            self.0.error(node.span, format!("`{key}` is missing here"));
        }
        value
    }

    fn value(&mut self, node: Option<&Node>) -> Value {
        node.and_then(|node| node.to_value().map_err(|error| self.0.push(error)).ok()).unwrap_or_default()
    }

    fn text(&mut self, node: &Node) -> String {
        self.value(Some(node)).to_text()
    }

    fn duration(&mut self, node: &Node) -> Option<Duration> {
        parse_duration(&self.text(node)).map_err(|error| self.0.error(node.span, error)).ok()
    }

    fn template(&mut self, node: Option<&Node>, default: Value) -> Option<Template<()>> {
        node.map_or(Some(default.into()), |node| Template::compile(node, &TaskScope, &mut self.0))
    }
}

/// Where a list is expected, a single item will do.
fn items(node: Option<&Node>) -> &[Node] {
    node.filter(|node| !node.is_null())
        .map_or(&[], |node| node.as_list().unwrap_or(std::slice::from_ref(node)))
}
