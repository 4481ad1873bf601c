//! What must hold for any bytes, for each thing that the engine parses. `tests/fuzz` feeds these.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use tassel_engine::expr::{Environment, Scope, Template};
use tassel_engine::*;

use crate::support::{Run, START, compile_with, json, resealed};

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Inputs to begin with, made from the examples and scenarios.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 5] = [
    Target { name: "definition", run: definition, seeds: || DEFINITIONS.iter().map(bytes).collect() },
    Target { name: "expression", run: expression, seeds: expression_seeds },
    Target { name: "time", run: time, seeds: || TIMES.iter().map(bytes).collect() },
    Target { name: "json", run: json_value, seeds: json_seeds },
    Target { name: "snapshot", run: snapshot, seeds: snapshot_seeds },
];

const TIMES: [&str; 7] = [
    "250ms",
    "1h30m",
    "2 days ago",
    "-P1W2DT3.5S",
    "01:02:03.4",
    "2030-01-01T00:00:00Z",
    "9999-12-30 21:59:59.999999999+01:30[Europe/Oslo]",
];
const VARIABLES: &str = r#"{"n": 7, "nothing": null, "text": "é\u0000😀", "input": [1, "a", -2.5e300],
    "order": {"price": 2.5, "items": [1, 2, 3]}}"#;
const EVENTS_PER_RUN: usize = 8;

/// Every map with a `name` and a `do` in the examples and scenarios, as it is written.
static DEFINITIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    fn collect(source: &Source, node: &Node, found: &mut Vec<String>) {
        if node.get("name").and(node.get("do")).is_some() {
            let indent = " ".repeat(source.column(node.span) as usize - 1);
            return found.extend(source.text().get(node.span.range()).map(|text| indent + text));
        }
        let values = node.as_map().unwrap_or_default().iter().map(|entry| &entry.value);
        values.chain(node.as_list().unwrap_or_default()).for_each(|inner| collect(source, inner, found));
    }
    let mut found = Vec::new();
    for directory in ["tests/scenarios", "examples"] {
        let mut paths =
            Vec::from_iter(in_repository(directory).read_dir().unwrap().map(|it| it.unwrap().path()));
        paths.sort();
        for path in paths.iter().filter(|path| path.extension().is_some_and(|it| it == "yaml")) {
            let source = Source::new("seeds", &std::fs::read_to_string(path).unwrap());
            collect(&source, &source.parse().unwrap(), &mut found);
        }
    }
    found
});

static PROGRAMS: LazyLock<Vec<Arc<Program>>> = LazyLock::new(|| {
    DEFINITIONS.iter().filter_map(|text| compile_with(text, &Registry::default()).ok()).take(256).collect()
});

fn in_repository(path: &str) -> PathBuf {
    let mut paths = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|directory| directory.join(path));
    paths.find(|path| path.exists()).unwrap()
}

fn bytes(text: impl AsRef<str>) -> Vec<u8> {
    text.as_ref().into()
}

/// It is refused with errors that can be shown, or it runs and can be reloaded.
fn definition(input: &[u8]) {
    match compile_with(&String::from_utf8_lossy(input), &Registry::default()) {
        Ok(program) => play(program, Run::reload),
        Err(errors) => assert!(!errors.to_string().is_empty()),
    }
}

fn play(program: Arc<Program>, mut at_each_stop: impl FnMut(&mut Run)) {
    let input = json(VARIABLES);
    if program.check_input(&input).is_ok() {
        let mut run = Run::start(program, input, None);
        at_each_stop(&mut run);
        feed(&mut run, at_each_stop);
    }
}

/// Gives the instance what it waits for a few times, with a pause and then a cancel among those events.
fn feed(run: &mut Run, mut at_each_stop: impl FnMut(&mut Run)) {
    for round in 0..EVENTS_PER_RUN {
        _ = match round {
            2 => run.operate(Action::Pause),
            4 => run.operate(Action::Unpause),
            6 => run.operate(Action::Cancel),
            _ => satisfy(run, round),
        };
        at_each_stop(run);
    }
}

fn satisfy(run: &mut Run, round: usize) -> Result<(), EventError> {
    let (view, data) = (run.instance.view(), Value::Int(1));
    let event = match view.waits.iter().cycle().nth(round).map(|wait| wait.on.clone()) {
        _ if run.instance.batch().is_some() => {
            Event::BatchResult(if round == 1 { Err("no".into()) } else { Ok(()) })
        }
        _ if !view.incidents.is_empty() => return run.operate(Action::Skip { incident: None, value: data }),
        Some(WaitingOn::Queue { name, key: None }) => {
            Event::Message { queue: name, data, reply_to: Some("request".into()) }
        }
        Some(WaitingOn::Queue { .. }) => {
            let wait = (1..100).find(|wait| run.instance.awaited_key(*wait).is_some());
            Event::Offer { wait: wait.unwrap_or_default(), data }
        }
        Some(WaitingOn::Bookmark(bookmark)) => Event::Resume { bookmark, data },
        Some(WaitingOn::Timer(due)) => {
            run.now = run.now.max(due);
            Event::Wake
        }
        _ => run
            .instance
            .tasks()
            .next()
            .map_or(Event::Wake, |it| Event::TaskEnded { task: it.id, result: Ok(data) }),
    };
    run.apply(event)
}

struct Variables(Value);

impl Scope<usize> for Variables {
    fn lookup(&self, name: &str) -> Option<usize> {
        self.names().iter().position(|known| known == name)
    }

    fn names(&self) -> Vec<String> {
        self.0.as_map().unwrap().iter().map(|(name, _)| name.to_string()).collect()
    }
}

impl Environment<usize> for Variables {
    fn get(&self, slot: usize) -> Value {
        self.0.as_map().unwrap().iter().nth(slot).unwrap().1.clone()
    }

    fn now(&self) -> Time {
        START
    }

    fn uuid(&mut self) -> u128 {
        7
    }
}

/// It is refused, faults, or gives a value that can be stored and sent.
fn expression(input: &[u8]) {
    let mut variables = Variables(json(VARIABLES));
    if let Some(template) = template(&String::from_utf8_lossy(input), &variables) {
        evaluate(&template, &mut variables);
    }
}

fn template(text: &str, variables: &Variables) -> Option<Template<usize>> {
    let source = Source::new("text", &Value::from(text).to_json());
    let mut errors = Diagnostics::new(&source);
    let template = Template::compile_data(&source.parse().ok()?, variables, &mut errors);
    assert!(template.is_some() || !errors.to_string().is_empty());
    template
}

fn evaluate(template: &Template<usize>, variables: &mut Variables) {
    match template.evaluate(variables) {
        Ok(value) => assert_survives(&value),
        Err(fault) => assert!(!fault.to_string().is_empty()),
    }
}

fn assert_survives(value: &Value) {
    let mut stored = Vec::new();
    value.encode(&mut stored);
    assert_eq!(Value::decode(&stored).as_ref(), Ok(value));
    assert_eq!(Value::from_json(&value.to_json()), Ok(value.outgoing()));
    assert_eq!(value.to_json().len(), value.outgoing().size());
    // Unlike `to_json`, serde visits each item, so this also checks that kept text is canonical.
    let rebuilt = Value::from_json(&serde_json::to_string_pretty(value).unwrap()).unwrap();
    assert_eq!(rebuilt.to_json(), Value::from_json(&value.to_json()).unwrap().to_json());
}

fn expression_seeds() -> Vec<Vec<u8>> {
    let cases = std::fs::read_to_string(in_repository("engine/src/expr/cases.txt")).unwrap();
    let cases = cases.lines().filter_map(|line| {
        let (cel, _) = [" => ", " faults: ", " is refused: "].iter().find_map(|it| line.split_once(it))?;
        Some(format!("${{{cel}}}"))
    });
    let quoted = DEFINITIONS.iter().flat_map(|text| text.split('"')).filter(|it| it.starts_with("${"));
    cases.map(bytes).chain(quoted.map(bytes)).collect()
}

fn time(input: &[u8]) {
    fn variables(text: &str) -> Variables {
        Variables(Value::map([("t".into(), text.into())]).unwrap())
    }
    static USES: LazyLock<[Template<usize>; 2]> = LazyLock::new(|| {
        [
            "${[duration(t), now() + duration(t), now() - duration(t), duration(string(duration(t)))]}",
            "${[timestamp(t), timestamp(t) - now(), timestamp(t).getDayOfYear(), int(timestamp(t))]}",
        ]
        .map(|text| template(text, &variables("")).unwrap())
    });
    let text = String::from_utf8_lossy(input);
    if let Ok(duration) = parse_duration(&text) {
        assert_eq!((START + duration).since(START).as_millis(), duration.as_nanos().div_ceil(1_000_000));
    }
    USES.iter().for_each(|template| evaluate(template, &mut variables(&text)));
}

fn json_value(input: &[u8]) {
    Value::from_json(&String::from_utf8_lossy(input)).iter().for_each(assert_survives);
    Value::decode(input).iter().for_each(assert_survives);
}

fn json_seeds() -> Vec<Vec<u8>> {
    let values =
        DEFINITIONS.iter().filter_map(|text| Source::new("seed", text).parse().ok()?.to_value().ok());
    let mut stored = Vec::new();
    json(VARIABLES).encode(&mut stored);
    values.map(|value| bytes(value.to_json())).chain([bytes(VARIABLES), stored]).collect()
}

/// The input is a program's number and a snapshot, which gets a true checksum. It is refused, or it can be shown.
/// One that contradicts itself may panic when it runs, which a node turns into an incident.
fn snapshot(input: &[u8]) {
    let Some((number, snapshot)) = input.split_first().filter(|(_, rest)| rest.len() >= 5) else { return };
    let program = PROGRAMS[usize::from(*number) % PROGRAMS.len()].clone();
    let Ok(instance) = Instance::restore(program, "test".into(), 1, &resealed(snapshot.into()), &[]) else {
        return;
    };
    // A node does these outside the instance's turns, where a panic would not be the instance's alone.
    let inspect = |run: &mut Run| {
        let instance = &mut run.instance;
        _ = (instance.view(), instance.size(), instance.wake_at(), instance.topics_in_question(START, &[1]));
        _ = (instance.tasks().count(), instance.subscriptions().count(), instance.save());
    };
    let mut run = Run::of(instance, Vec::new());
    inspect(&mut run);
    let mut is_inspecting = false;
    let fed = catch_unwind(AssertUnwindSafe(|| {
        feed(&mut run, |run| {
            is_inspecting = true;
            inspect(run);
            is_inspecting = false;
        })
    }));
    assert!(fed.is_ok() || !is_inspecting);
}

fn snapshot_seeds() -> Vec<Vec<u8>> {
    let mut seeds = std::collections::BTreeSet::new();
    for (number, program) in PROGRAMS.iter().enumerate() {
        play(program.clone(), |run| {
            run.save();
            seeds.insert([&[number as u8], &run.snapshot[..]].concat());
        });
    }
    seeds.into_iter().collect()
}
