//! One instance, with a clock and a store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tassel_engine::*;

pub const START: Time = Time(1_893_456_000_000);

pub fn compile_with(definition: &str, registry: &Registry) -> Result<Arc<Program>, Diagnostics> {
    Program::compile(&Source::new("test.yaml", definition), registry).map(Arc::new)
}

pub fn compile(definition: &str) -> Arc<Program> {
    compile_with(definition, &Registry::default()).unwrap_or_else(|errors| panic!("{errors}"))
}

pub fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

/// Gives damaged bytes a true checksum, so that they reach the decoder.
pub fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    let body = bytes.len() - 5;
    let sum = xxhash_rust::xxh3::xxh3_64(&bytes[..body]).to_le_bytes();
    bytes[body + 1..].copy_from_slice(&sum[..4]);
    bytes
}

/// Knows only the workflow under test.
struct OnlyItself(Arc<Program>);

impl Catalog for OnlyItself {
    fn find_newest_version(&self, workflow: &str) -> Option<(u32, ProgramLookup)> {
        (workflow == self.0.name()).then(|| (1, ProgramLookup::Compiled(self.0.clone())))
    }
}

/// Tasks reach no worker before their turn ends, and those named `unserved` never do.
struct FixedTaskQueue;

impl TaskQueue for FixedTaskQueue {
    fn try_recall(&self, _instance: &Identity, task: &Task, is_new: bool) -> bool {
        is_new || &*task.name == "unserved"
    }
}

pub struct Run {
    pub instance: Instance,
    pub now: Time,
    pub effects: Vec<Effect>,
    /// When the oldest message under each key was published.
    pub published: BTreeMap<&'static str, Moment>,
    pub snapshot: Vec<u8>,
    chunks: BTreeMap<u64, Vec<u8>>,
    used_numbers: BTreeSet<u64>,
}

impl Run {
    pub fn new(definition: &str) -> Run {
        Run::start(compile(definition), Value::Null, None)
    }

    pub fn start(program: Arc<Program>, input: Value, parent: Option<Parent>) -> Run {
        let (mut effects, catalog) = (Vec::new(), OnlyItself(program.clone()));
        let identity = Identity { id: "test".into(), version: 1, incarnation: u128::MAX / 3 };
        let turn = &mut Turn {
            now: START,
            rank: 0,
            catalog: &catalog,
            task_queue: &FixedTaskQueue,
            effects: &mut effects,
        };
        let instance = Instance::start(program, identity, input, parent, turn).unwrap();
        Run::of(instance, effects)
    }

    pub fn of(instance: Instance, effects: Vec<Effect>) -> Run {
        Run {
            instance,
            now: START,
            effects,
            published: BTreeMap::new(),
            snapshot: Vec::new(),
            chunks: BTreeMap::new(),
            used_numbers: BTreeSet::new(),
        }
    }

    pub fn apply(&mut self, event: Event) -> Result<(), EventError> {
        let catalog = OnlyItself(self.instance.program().clone());
        let offered = if let Event::Offer { wait, .. } = event { Some(wait) } else { None };
        let topics = self.instance.topics_in_question(self.now, offered.as_slice()).into_iter();
        self.instance
            .learn(topics.map(|topic| (topic.clone(), self.published.get(&*topic.1).copied())).collect());
        self.instance.apply(
            event,
            &mut Turn {
                now: self.now,
                rank: 0,
                catalog: &catalog,
                task_queue: &FixedTaskQueue,
                effects: &mut self.effects,
            },
        )
    }

    pub fn send(&mut self, queue: &str, data: impl Into<Value>) {
        self.apply(Event::Message { queue: queue.into(), data: data.into(), reply_to: None }).unwrap();
    }

    pub fn resume(&mut self, bookmark: &str) -> Result<(), EventError> {
        self.apply(Event::Resume { bookmark: bookmark.into(), data: Value::Null })
    }

    pub fn answer(&mut self, task: TaskId, result: Value) -> Result<(), EventError> {
        self.apply(Event::TaskEnded { task, result: Ok(result) })
    }

    pub fn operate(&mut self, action: Action) -> Result<(), EventError> {
        self.apply(Event::Operator { action, actor: String::new() })
    }

    pub fn pass(&mut self, seconds: i64) {
        self.now = Time(self.now.0 + seconds * 1000);
    }

    /// Wakes it for as long as it asks for that, and gives the cost.
    pub fn settle(&mut self) -> usize {
        let mut cost = 0;
        while self.instance.wake_at().is_some_and(|time| time <= self.now) {
            self.apply(Event::Wake).unwrap();
            cost += self.instance.last_turn_cost();
        }
        cost
    }

    /// Gives the bytes written.
    pub fn save(&mut self) -> usize {
        let Saved { snapshot, new_chunks, dropped_chunks } = self.instance.save();
        let mut written = snapshot.len();
        for number in dropped_chunks {
            assert!(self.chunks.remove(&number).is_some(), "chunk {number} was not there to drop");
        }
        for Chunk { number, bytes } in new_chunks {
            assert!(self.used_numbers.insert(number), "chunk {number} came again");
            written += bytes.len();
            self.chunks.insert(number, bytes);
        }
        assert_eq!(
            Instance::has_transient_chunks(&snapshot),
            self.chunks.range(TRANSIENT_CHUNKS).next().is_some()
        );
        self.snapshot = snapshot;
        written
    }

    /// Those that the snapshot needs. The transient ones are newest first, since a store promises no order.
    pub fn chunks(&self) -> Vec<Chunk> {
        let mut search = ChunkSearch::for_snapshot(&self.snapshot);
        for (number, bytes) in self.chunks.range(TRANSIENT_CHUNKS).rev() {
            search.add(Chunk { number: *number, bytes: bytes.clone() });
        }
        self.complete_search(search)
    }

    pub fn complete_search(&self, mut search: ChunkSearch) -> Vec<Chunk> {
        while let missing @ [_, ..] = &search.take_missing()[..] {
            missing
                .iter()
                .for_each(|number| search.add(Chunk { number: *number, bytes: self.chunks[number].clone() }));
        }
        search.chunks
    }

    pub fn count_stored_bytes(&self) -> usize {
        self.snapshot.len() + self.chunks.values().map(Vec::len).sum::<usize>()
    }

    pub fn restore(&self, snapshot: &[u8], chunks: &[Chunk]) -> Result<Instance, RestoreError> {
        Instance::restore(self.instance.program().clone(), "test".into(), 1, snapshot, chunks)
    }

    /// Saves only what says it has changed, as the node does.
    pub fn reload(&mut self) {
        if self.instance.is_changed() {
            self.save();
        }
        self.instance = self.restore(&self.snapshot, &self.chunks()).unwrap();
    }

    pub fn history(&self, kind: EntryKind) -> impl Iterator<Item = &Entry> {
        self.effects.iter().filter_map(move |effect| match effect {
            Effect::History(entry) if entry.kind == kind => Some(entry),
            _ => None,
        })
    }

    pub fn log(&self) -> Vec<String> {
        self.history(EntryKind::Log).map(|entry| entry.data.as_ref().unwrap().to_text()).collect()
    }

    pub fn outbox_messages(&self) -> Vec<&OutboxMessage> {
        let outbox_messages = self.effects.iter().filter_map(|effect| match effect {
            Effect::OutboxMessage { outbox_message, .. } => Some(outbox_message),
            _ => None,
        });
        outbox_messages.collect()
    }

    pub fn task(&self) -> Task {
        self.instance.tasks().next().expect("it waits for a task")
    }

    pub fn status(&self) -> Status {
        self.instance.status()
    }

    pub fn error(&self) -> &str {
        &self.instance.error().expect("it has an error").kind
    }

    pub fn variable(&self, name: &str) -> Value {
        self.instance.view().variables.into_iter().find(|variable| variable.name == name).unwrap().value
    }
}
