//! Random workflows that pass the check, with every kind of step and modifier.

use serde_json::{Value as Json, json};

/// SplitMix64.
pub struct SeededRng(pub u64);

impl SeededRng {
    pub fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % count as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

pub struct Workflow {
    pub definition: Json,
    /// Whether a `confirm` or an outer `undo` may drop records.
    pub drops_records: bool,
}

/// What a step may do where it stands.
#[derive(Clone, Default)]
struct Place {
    depth: usize,
    jumps: Vec<Json>,
    in_cleanup: bool,
    in_undo: bool,
    in_transaction: bool,
    in_catch: bool,
    after_receive: bool,
}

impl Place {
    fn deeper(&self) -> Place {
        Place { depth: self.depth + 1, ..self.clone() }
    }

    fn with_jumps(&self, jumps: impl IntoIterator<Item = Json>) -> Place {
        Place { jumps: self.jumps.iter().cloned().chain(jumps).collect(), ..self.clone() }
    }

    fn sealed(&self) -> Place {
        Place { jumps: Vec::new(), ..self.clone() }
    }

    fn cleanup(&self) -> Place {
        Place { in_cleanup: true, ..self.sealed() }
    }
}

struct Generator<'a> {
    rng: &'a mut SeededRng,
    names: usize,
    ids: Vec<String>,
    drops_records: bool,
}

/// Each undo record gets the next number of `records`, and logs `undo N` and `undone N` around its own steps.
/// The top-level `finally` logs `unwound`.
pub fn workflow(rng: &mut SeededRng) -> Workflow {
    let drops_records = rng.one_in(3);
    let mut generator = Generator { rng, names: 0, ids: Vec::new(), drops_records };
    let top = Place { jumps: vec![json!("return"), json!({"return": "${n}"})], ..Place::default() };
    let steps: Vec<Json> = (0..4).map(|_| generator.step(&top)).collect();
    let mut definition = json!({
        "name": "w",
        "vars": {"n": 0, "records": 0, "text": ""},
        "do": steps,
        "finally": {"log": "unwound"},
        "output": "${n}",
    });
    if generator.rng.one_in(4) {
        definition["meanwhile"] = generator.branches(&top.deeper(), true);
    }
    if generator.rng.one_in(2) {
        definition["catch"] = json!([{"do": {"receive": "never"}}]);
    } else if generator.rng.one_in(3) {
        definition["unhandled"] = json!("fail");
    }
    Workflow { definition, drops_records }
}

impl Generator<'_> {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn condition(&mut self) -> Json {
        json!(self.rng.pick(&["true", "n % 2 == 0", "n % 3 == 0", "n > 2", "false", "1 / (n % 4) > 0"]))
    }

    fn steps(&mut self, place: &Place) -> Json {
        let count = 1 + self.rng.below(3);
        (0..count).map(|_| self.step(&place.deeper())).collect()
    }

    fn step(&mut self, place: &Place) -> Json {
        let (mut step, own_jumps) = loop {
            let is_leaf = self.rng.below(5) < place.depth + 1;
            let step =
                if is_leaf { self.leaf(place).map(|step| (step, Vec::new())) } else { self.composite(place) };
            if let Some(step) = step {
                break step;
            }
        };
        if step.is_object() && step.get("undo").is_none() && place.depth < 4 {
            self.modify(&mut step, place, own_jumps);
        }
        step
    }

    fn leaf(&mut self, place: &Place) -> Option<Json> {
        let (may_wait, queue) = (!place.in_transaction, self.rng.pick(&["a", "b"]));
        let covered = if self.ids.is_empty() || self.rng.one_in(2) {
            json!(null)
        } else {
            json!(self.rng.pick(&self.ids))
        };
        Some(match self.rng.below(32) {
            0 => {
                json!({"log": format!("{} ${{n}} ${{uuid()}} ${{now()}} ${{size(text)}}", self.name("line"))})
            }
            1 | 2 if !place.in_undo => json!({"set": {"n": "${n + 1}"}}),
            3 if !place.in_undo => {
                json!({"set": {"text": "${range(500 + 300 * (n % 2)).map(i, string(i)).join(',')}"}})
            }
            4 => json!({"let": {self.name("copy"): "${text}"}}),
            5..=7 if may_wait => self.generate_task(place),
            8..=10 if may_wait => self.event(false),
            11 if may_wait && self.rng.one_in(2) => json!({"call": "w"}),
            11 if may_wait => json!({"call": "w", "instance": "${uuid()}"}),
            12 => json!({"start": "w", "into": self.name("started")}),
            13 => json!({"send": queue, "to": "other", "data": "${n}"}),
            14 => json!({"publish": queue, "key": "k", "data": "${text}"}),
            15 => json!({"sql": "select $1", "params": ["${n}"]}),
            16 if may_wait => json!("persist"),
            17 => json!({"throw": "boom", "data": "${n}"}),
            18 if place.in_catch => json!("rethrow"),
            19 if place.after_receive => json!({"reply": "${n}"}),
            20 if may_wait => json!({"compensate": covered}),
            21 if may_wait && self.drops_records => json!({"confirm": covered}),
            22..=24 if !place.jumps.is_empty() => self.rng.pick(&place.jumps),
            25..=30 if may_wait && !place.in_cleanup => {
                let inside = self.steps(&Place { in_undo: true, depth: 4, ..place.cleanup() });
                let undo = json!([{"log": "undo ${records}"}, {"do": inside}, {"log": "undone ${records}"}]);
                json!({"set": {"records": "${records + 1}"}, "undo": undo})
            }
            31 if self.rng.one_in(10) => json!({"for": self.name("i"), "in": "range(4500)", "do": []}),
            _ => return None,
        })
    }

    /// A task named `charge` has an `undo` that logs `refund RESULT`. Nothing but `drops_records` can drop it.
    fn generate_task(&mut self, place: &Place) -> Json {
        let (name, result) = (self.rng.pick(&["t", "t", "unserved"]), self.name("result"));
        let mut task = json!({"task": name, "input": "${text}", "into": result});
        if self.rng.one_in(2) {
            task["cancel_timeout"] = json!(self.rng.pick(&["0s", "2s", "${string(n % 3)}s"]));
        }
        if self.rng.one_in(2) {
            task["retry"] = json!({"attempts": 2, "max_deliveries": self.rng.pick(&[1, 2, 4])});
        }
        if !place.in_cleanup && self.rng.one_in(2) {
            (task["task"], task["undo"]) = (json!("charge"), json!({"log": format!("refund ${{{result}}}")}));
            if self.rng.one_in(3) {
                task["timeout"] = json!("1s");
            }
        }
        task
    }

    fn event(&mut self, may_repeat: bool) -> Json {
        let queue = self.rng.pick(&["a", "b"]);
        match self.rng.below(6) {
            0 | 1 => json!({"receive": queue, "into": self.name("message")}),
            2 => json!({"receive": queue, "key": "k"}),
            3 => json!({"bookmark": self.name("mark")}),
            4 if may_repeat => json!({"every": "2s"}),
            _ => json!({"sleep": self.rng.pick(&["0s", "1s", "3s"])}),
        }
    }

    fn branches(&mut self, place: &Place, may_repeat: bool) -> Json {
        let branch = |generator: &mut Self| {
            let mut branch = generator.event(may_repeat && !place.in_cleanup);
            let after_receive = place.after_receive || branch.get("receive").is_some();
            branch["do"] = generator.steps(&Place { after_receive, ..place.clone() });
            branch
        };
        (0..1 + self.rng.below(2)).map(|_| branch(self)).collect()
    }

    /// Also gives the jumps that the handlers of its `meanwhile` may make to it.
    fn composite(&mut self, place: &Place) -> Option<(Json, Vec<Json>)> {
        let (may_wait, in_loop) = (!place.in_transaction, place.with_jumps([json!("break")]));
        let mut step = match self.rng.below(12) {
            0 => json!({"do": self.steps(place)}),
            1 => json!({"if": self.condition(), "then": self.steps(place), "else": self.steps(place)}),
            2 => {
                json!({"switch": [{"when": self.condition(), "do": self.steps(place)}, {"do": self.steps(place)}]})
            }
            3 if may_wait && !place.in_cleanup => {
                json!({"while": true, "do": [{"do": self.steps(&in_loop)}, "persist"]})
            }
            4 | 5 => json!({
                "for": self.name("item"),
                "in": format!("range({})", self.rng.pick(&[0, 2, 3, if place.depth == 0 { 90 } else { 2 }])),
                "concurrency": self.rng.pick(&[json!(1), json!(2), json!("all")]),
                "do": self.steps(&in_loop),
                "collect": "n",
                "into": self.name("all"),
            }),
            6 | 7 => {
                json!({"parallel": [self.step(&place.deeper()), {"do": self.steps(place)}, self.step(&place.deeper())]})
            }
            8 if may_wait && !place.in_cleanup => json!({"group": [
                {"when": self.condition(), "do": [{"sleep": "1s"}, {"do": self.steps(place)}]},
                {"do": self.steps(place)},
            ]}),
            9 if may_wait => json!({"listen": self.branches(place, false)}),
            10 if may_wait => {
                json!({"transaction": self.steps(&Place { in_transaction: true, ..place.sealed() })})
            }
            11 if may_wait && !place.in_cleanup => return Some(self.machine(place)),
            _ => return None,
        };
        let has = |key| step.get(key).is_some();
        let own_jumps = if has("for") || has("while") { vec![json!("break")] } else { Vec::new() };
        if (has("for") || has("parallel") || has("group")) && self.rng.one_in(3) {
            step["until"] = self.condition();
        }
        Some((step, own_jumps))
    }

    fn machine(&mut self, place: &Place) -> (Json, Vec<Json>) {
        let [outer, inner, other, last] = ["outer", "inner", "other", "last"].map(|state| self.name(state));
        let gotos: Vec<Json> = [&outer, &inner, &other, &last].map(|state| json!({"goto": state})).into();
        let handlers = place.with_jumps(gotos.clone()).deeper();
        let mut state = || {
            json!({
                "vars": {self.name("own"): "${n}"},
                "entry": ["persist", self.step(&handlers.deeper())],
                "exit": self.steps(&place.sealed().deeper()),
                "listen": self.branches(&handlers, true),
            })
        };
        let (mut enclosing, states) = (state(), json!({&inner: state(), &other: state()}));
        (enclosing["initial"], enclosing["machine"]) = (json!(inner), states);
        (json!({"initial": outer, "machine": {&outer: enclosing, &last: {"final": true}}}), gotos)
    }

    fn modify(&mut self, step: &mut Json, place: &Place, own_jumps: Vec<Json>) {
        let short = Place { depth: place.depth + 2, ..place.clone() };
        for key in ["on_abort", "finally"] {
            if self.rng.one_in(6) {
                step[key] = self.steps(&short.cleanup());
            }
        }
        if place.in_transaction {
            return;
        }
        if self.rng.one_in(if own_jumps.is_empty() { 10 } else { 2 }) {
            step["meanwhile"] = self.branches(
                &Place { jumps: Vec::new(), ..short.clone() }
                    .with_jumps(own_jumps)
                    .with_jumps(short.jumps.last().cloned()),
                true,
            );
        }
        if self.rng.one_in(6) {
            step["timeout"] = json!(self.rng.pick(&["1s", "4s"]));
        }
        if self.rng.one_in(6) {
            step["retry"] = json!({"attempts": 2, "errors": ["boom", "tassel.sql"], "delay": self.rng.pick(&["0s", "1s"])});
        }
        if self.rng.one_in(4) {
            step["catch"] = json!([{"do": self.steps(&Place { in_catch: true, ..short })}]);
        }
        if self.drops_records && self.rng.one_in(8) {
            step["undo"] = json!({"log": "outer"});
        }
        if self.rng.one_in(4) {
            let id = self.name("id");
            step["id"] = json!(id);
            self.ids.push(id);
        }
    }
}
