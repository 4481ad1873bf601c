//! Large values: each is stored once, versions share their parts, and the history returns them whole.

use tassel_engine::*;

use crate::generate::SeededRng;
use crate::support::{Run, compile, json};

/// A run whose commits also store the data of its history entries, as a node's do.
struct RecordedRun {
    run: Run,
    history: Vec<(Value, StoredValue)>,
    written_bytes: usize,
}

impl RecordedRun {
    fn start(definition: &str, input: Value) -> RecordedRun {
        RecordedRun {
            run: Run::start(compile(definition), input, None),
            history: Vec::new(),
            written_bytes: 0,
        }
    }

    /// Returns the newest task.
    fn commit(&mut self) -> Option<Task> {
        let mut task = None;
        for effect in std::mem::take(&mut self.run.effects) {
            match effect {
                Effect::Task(scheduled) => task = Some(scheduled),
                Effect::History(Entry { data: Some(data), .. }) => {
                    let stored = self.run.instance.store_for_history(&data);
                    self.written_bytes += stored.bytes.len() + 2 * stored.references.len();
                    self.history.push((data, stored));
                }
                _ => {}
            }
        }
        self.written_bytes += self.run.save();
        task
    }

    /// Answers each task, and commits after each. Returns the work of all turns.
    fn run_to_end(&mut self, reloads: bool, mut get_result: impl FnMut(&Value) -> Value) -> usize {
        let mut work = self.run.settle();
        while let Some(task) = self.commit() {
            if reloads {
                self.run.reload();
            }
            self.run.answer(task.id, get_result(&task.input)).unwrap();
            work += self.run.instance.last_turn_cost() + self.run.settle();
        }
        assert_eq!(self.run.status(), Status::Completed, "{:?}", self.run.instance.error());
        work
    }

    fn assert_history_is_whole(&self) {
        for (expected, stored) in &self.history {
            let chunks = self.run.complete_search(ChunkSearch::for_references(stored.references.clone()));
            let actual = ValueReader::new(&chunks).unwrap().read(&stored.bytes).unwrap();
            assert_eq!(actual.to_json(), expected.to_json());
        }
    }
}

/// Text that does not compress to less than half.
fn make_noise(rng: &mut SeededRng, length: usize) -> String {
    (0..length).map(|_| char::from(b"0123456789abcdef"[rng.below(16)])).collect()
}

fn make_record(rng: &mut SeededRng, size: usize) -> Value {
    json(&format!(r#"{{"text": "{}", "id": "{}"}}"#, make_noise(rng, size - 32), make_noise(rng, 12)))
}

/// The initial value of `all`, what adding the record `r` makes of it, and the input of each task.
const APPENDS: [(&str, &str, &str); 8] = [
    ("[]", "all + [r]", "i"),
    ("[]", "[r] + all", "i"),
    ("[]", "all + [r]", "all"),
    ("[]", "all + [merge(r, {'at': now()})]", "all"),
    ("{}", "merge(all, {r.id: r})", "i"),
    ("{}", "merge({string(i): r}, all)", "i"),
    (
        "{log: [], count: 0}",
        "{'log': all.log + [r], 'count': i}",
        "all.log.slice(math.greatest(0, i - 3), i)",
    ),
    ("{by_id: {}}", "merge(all, {'by_id': merge(all.by_id, {r.id: r})})", "size(all.by_id)"),
];

fn start_appending((initial, update, task_input): (&str, &str, &str), count: i64) -> RecordedRun {
    let definition = format!(
        r#"{{name: w, vars: {{all: {initial}}}, output: "${{all}}", do: {{for: i, in: range(input), do: [
            {{task: t, input: "${{{task_input}}}", into: r}}, {{set: {{all: "${{{update}}}"}}}}]}}}}"#
    );
    RecordedRun::start(&definition, Value::Int(count))
}

#[test]
#[expect(clippy::disallowed_methods, reason = "it prints the duration, and asserts only on sizes")]
fn ten_times_the_appends_cost_at_most_fifteen_times_the_bytes_and_the_work() {
    let counts: &[i64] =
        if std::env::var_os("TASSEL_TEST_FULL").is_some() { &[300, 3000, 30_000] } else { &[300, 3000] };
    for append in APPENDS {
        let measure = |count: &i64| {
            let (mut run, mut rng) = (start_appending(append, *count), SeededRng(1));
            let started_at = std::time::Instant::now();
            let work = run.run_to_end(false, |_| make_record(&mut rng, 100));
            println!("{count} appends took {:?}", started_at.elapsed());
            // A turn pays for each byte that it sends to a worker, which is all of the list in some cases.
            (run.written_bytes, if append.2 == "all" { 0 } else { work })
        };
        let costs = Vec::from_iter(counts.iter().map(measure));
        println!("{append:?}: {costs:?}");
        assert!(
            costs.is_sorted_by(|few, many| many.0 <= 15 * few.0 && many.1 <= 15 * few.1),
            "{append:?}: {costs:?}"
        );
    }
}

#[test]
fn reloading_after_every_step_changes_no_result_and_the_history_stays_whole() {
    for (seed, append) in (1..).zip(APPENDS) {
        let [kept, reloaded] = [false, true].map(|reloads| {
            let (mut run, mut rng) = (start_appending(append, 70), SeededRng(seed));
            let work = run.run_to_end(reloads, |_| {
                let size = [40, 100, 500, 520, 3000][rng.below(5)];
                make_record(&mut rng, size)
            });
            run.assert_history_is_whole();
            run.run.reload();
            (run.run.instance.output().unwrap().to_json(), work)
        });
        assert_eq!(kept, reloaded, "{append:?}");
    }
}

#[test]
fn a_result_that_resembles_its_input_is_stored_as_the_difference() {
    let definition = "{name: w, vars: {order: '${input.order}'}, output: '${order}',
        do: {for: i, in: range(20), do: {task: t, input: '${order}', into: order}}}";
    for reloads in [false, true] {
        let mut rng = SeededRng(1);
        let lines = Value::list((0..400).map(|_| make_record(&mut rng, 100)).collect()).unwrap();
        let mut run = RecordedRun::start(definition, json(&format!(r#"{{"order": {lines:?}}}"#)));
        run.run_to_end(reloads, |order| {
            let mut lines = order.as_list().unwrap().to_vec();
            lines[rng.below(400)] = make_record(&mut rng, 100);
            json(&Value::list(lines).unwrap().to_json())
        });
        run.assert_history_is_whole();
        assert!(run.written_bytes < 3 * lines.size() / 2, "{} bytes", run.written_bytes);
    }
}

#[test]
fn a_conversation_takes_less_than_its_size_although_each_task_gets_all_of_it() {
    let (mut run, mut rng) = (start_appending(APPENDS[2], 200), SeededRng(1));
    run.run_to_end(false, |_| make_record(&mut rng, 1000));
    assert!(run.run.count_stored_bytes() < 200 * 1000, "{} bytes", run.run.count_stored_bytes());
}

#[test]
fn a_sliding_window_keeps_only_what_it_holds() {
    let window =
        ("[]", "(all + [{'n': i, 'text': uuid()}]).slice(i < 500 ? 0 : 1, math.least(i, 500) + 1)", "i");
    let mut run = start_appending(window, 3000);
    run.run_to_end(false, |_| Value::Null);
    assert!(run.run.count_stored_bytes() < 2 * run.run.instance.output().unwrap().size());
    assert!(run.written_bytes < 3000 * 4000, "{} bytes", run.written_bytes);
}
