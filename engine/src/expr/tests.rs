use proptest::prelude::*;

use super::*;
use crate::limits::EXPRESSION_DEPTH;
use crate::source::{NodeKind, Source, Span};
use crate::value::tests::{any_text, any_value, jumble, seeded};

struct World {
    variables: Vec<(&'static str, Value)>,
    uuids: u128,
    spent: usize,
}

fn world() -> World {
    let order =
        Value::from_json(r#"{"items": [3, 1, 2], "price": 2.5, "note": null, "who": {"name": "Zoë"}}"#);
    let variables = vec![("n", Value::Int(7)), ("order", order.unwrap()), ("nothing", Value::Null)];
    World { variables, uuids: 0, spent: 0 }
}

impl Scope<usize> for World {
    fn lookup(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|(known, _)| *known == name)
    }

    fn names(&self) -> Vec<String> {
        self.variables.iter().map(|(name, _)| name.to_string()).collect()
    }
}

impl Environment<usize> for World {
    fn get(&self, slot: usize) -> Value {
        self.variables[slot].1.clone()
    }

    fn now(&self) -> Time {
        Time(1_893_456_000_000)
    }

    fn uuid(&mut self) -> u128 {
        self.uuids += 1;
        self.uuids
    }

    fn spent(&mut self, steps: usize) {
        self.spent = steps;
    }
}

type Compile<T> = fn(&Node, &dyn Scope<usize>, &mut Diagnostics) -> Option<T>;

fn compile<T>(how: Compile<T>, yaml: &str) -> Result<T, String> {
    let source = Source::new("w.yaml", yaml);
    let mut diagnostics = Diagnostics::new(&source);
    how(&source.parse().unwrap(), &world(), &mut diagnostics).ok_or_else(|| diagnostics.to_string())
}

impl World {
    fn compile(&self, cel: &str) -> Result<Expression<usize>, String> {
        let node =
            Node { span: Span::from(0..cel.len()), kind: NodeKind::Text { text: cel.into(), quoted: true } };
        let mut diagnostics = Diagnostics::new(&Source::new("cel", cel));
        Expression::compile(&node, self, &mut diagnostics).ok_or_else(|| diagnostics.to_string())
    }

    fn run(&mut self, cel: &str) -> Result<Value, ExprError> {
        self.compile(cel).unwrap_or_else(|errors| panic!("{errors}")).evaluate(self)
    }
}

/// The rows of a table that are marked with `arrow`.
fn rows(arrow: &str) -> Vec<(&'static str, &'static str)> {
    let rows: Vec<_> = include_str!("cases.txt").lines().filter_map(|line| line.split_once(arrow)).collect();
    assert!(!rows.is_empty());
    rows
}

#[test]
fn expressions_give_their_values() {
    let wrong = rows(" => ")
        .into_iter()
        .map(|(cel, json)| (cel, json, world().run(cel).map(|value| value.to_json())));
    assert_eq!(wrong.filter(|(_, json, got)| got.as_deref() != Ok(json)).collect::<Vec<_>>(), []);
}

#[test]
fn faults_name_their_cause() {
    for (arrow, kind) in [(" faults: ", "tassel.expression"), (" exceeds: ", "tassel.limit")] {
        for (cel, cause) in rows(arrow) {
            let error = world().run(cel).map(|value| value.size()).expect_err(cel);
            assert_eq!(error.fault_kind(), kind, "{error}");
            let message = error.to_string();
            assert!(message.contains(cause) && message.contains(&cel[..cel.len().min(20)]), "{message}");
            assert!(message.len() < 300, "{message}");
        }
    }
}

#[test]
fn mistakes_are_caught_by_the_check() {
    for (cel, cause) in rows(" is refused: ") {
        let errors = world().compile(cel).expect_err(cel);
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn every_function_is_tested_and_documented() {
    let manual = include_str!("../../../docs/expressions.md");
    for function in functions::all() {
        assert!(include_str!("cases.txt").contains(&format!("{}(", function.name)), "{}", function.name);
        assert!(manual.contains(function.name), "{}", function.name);
    }
}

#[test]
fn templates_keep_types_and_interpolate() {
    let yaml = r#"{a: " ${n} ", b: "n=${n} ${order.who} ${order.who.name}", c: ["${'${'}n}", "$${1 + 1}", "${{'}': n}}"],
        d: "${now()}, ${duration('1h')}", e: '${r"\"}${"""a"}"""}'}"#;
    let value = compile(Template::compile, yaml).unwrap().evaluate(&mut world()).unwrap();
    let expected = r#"{"a":7,"b":"n=7 {\"name\":\"Zoë\"} Zoë","c":["${n}","$2",{"}":7}],"d":"2030-01-01T00:00:00Z, 3600s","e":"\\a\"}"}"#;
    assert_eq!(value.to_json(), expected);
}

#[test]
fn literals_fold_and_reads_are_listed() {
    let constant = compile(Template::compile, r#"{a: [1, "${[2.0]}"], b: "${'${'}x}"}"#).unwrap();
    assert_eq!(constant.as_constant().unwrap().to_json(), r#"{"a":[1,[2]],"b":"${x}"}"#);
    let template =
        compile(Template::compile, r#"["${order.items.map(nothing, nothing + n)}", "${n}"]"#).unwrap();
    assert_eq!(template.reads(), [1, 0]);
}

#[test]
fn errors_point_inside_the_expression() {
    let errors =
        compile(Template::compile, "log: \"é \\\"${'ü' + ordr.price}\\\" ${n.sise()}\"").unwrap_err();
    let expected = r#"error: unknown variable `ordr`
 --> w.yaml:1:19
  |
1 | log: "é \"${'ü' + ordr.price}\" ${n.sise()}"
  |                   ^^^^
  |
  = help: did you mean `order`?

error: unknown function `sise`
 --> w.yaml:1:37
  |
1 | log: "é \"${'ü' + ordr.price}\" ${n.sise()}"
  |                                     ^^^^
  |
  = help: did you mean `size`?"#;
    assert_eq!(errors, expected);
    assert!(compile(Expression::compile, ">\n  n > 1 &&\n  'é' ) 2\n").unwrap_err().contains("w.yaml:3:7"));
    assert!(compile(Template::compile, "'a ${n'").unwrap_err().contains("w.yaml:1:4"));
    assert!(compile(Template::compile, "{'${n}': 1}").unwrap_err().contains("key"));
}

#[test]
fn a_forgotten_placeholder_is_caught_in_data_only() {
    for text in ["n", "n + 1", "order.price", "size(order.items)"] {
        let errors = compile(Template::compile_data, &format!("{{a: ['{text}']}}")).unwrap_err();
        assert!(
            errors.contains(&format!("${{{text}}}")) && errors.contains(&format!("${{'{text}'}}")),
            "{errors}"
        );
        assert!(compile(Template::compile, text).is_ok());
    }
    for text in ["1 + 1", "order placed", "order-confirmed", "n/a", "hello", "now()", "\"'n'\"", "order!"] {
        assert!(compile(Template::compile_data, text).unwrap().as_constant().is_some(), "{text}");
    }
}

#[test]
fn conditions_give_booleans() {
    for yaml in ["n > 1", "${n > 1}", "true"] {
        assert_eq!(compile(Expression::compile_condition, yaml).unwrap().test(&mut world()), Ok(true));
    }
    for yaml in ["${n} > 1", "1", "[true]", "null"] {
        assert!(compile(Expression::compile_condition, yaml).unwrap_err().contains("boolean"), "{yaml}");
    }
    let error = compile(Expression::compile_condition, "n").unwrap().test(&mut world()).unwrap_err();
    assert_eq!(error.to_string(), "a condition must give a boolean, not a number, in `n`");
}

#[test]
fn reading_a_large_variable_copies_nothing() {
    let items = Value::list(vec![Value::from("x".repeat(1000)); 10_000]).unwrap();
    let mut world = world();
    world.variables.push(("big", Value::map([("items".into(), items.clone())]).unwrap()));
    assert_eq!(world.run("big.items").unwrap().identity(), items.identity());
    for cel in ["big", "big.items[n]", "size(big.items)", "has(big.items)", "big.items.last()", "big != null"]
    {
        world.run(cel).unwrap();
        assert!(world.spent < 10, "{cel}");
    }
}

#[test]
fn deep_and_long_expressions_fit_a_small_stack() {
    let shapes: [fn(usize) -> String; 8] = [
        |depth| "(".repeat(depth) + "n" + &")".repeat(depth),
        |depth| "[".repeat(depth) + "n" + &"]".repeat(depth),
        |depth| "dyn(".repeat(depth) + "n" + &")".repeat(depth),
        |depth| "n".to_string() + &"+n".repeat(depth),
        |depth| "nothing".to_string() + &".?a".repeat(depth),
        |depth| "n<1?1:".repeat(depth) + "n",
        |depth| "[n].all(x,".repeat(depth) + "true" + &")".repeat(depth),
        |depth| "{1:".repeat(depth) + "n" + &"}".repeat(depth),
    ];
    let check = move || {
        for shape in shapes {
            world().run(&shape(EXPRESSION_DEPTH - 2)).unwrap();
            for depth in [EXPRESSION_DEPTH + 2, 1400, 8000, 100_000] {
                let errors = world().compile(&shape(depth)).unwrap_err();
                assert!(errors.contains("limit"), "{errors}");
            }
        }
        assert_eq!(world().run(&vec!["n>1"; 1000].join("&&")), Ok(Value::Bool(true)));
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

const PIECES: &[&str] = &[
    "n", "order", ".items", ".", "?", ":", "(", ")", "[", "]", "{", "}", ",", "'", "\"", "\\", "é", "${",
    "1", "1.5", "u", "b", "r", "-", "+", "!", "&&", " in ", "`", "has", "size", ".map(x,", "x", "\n", " ",
    "//", "'a'",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn any_text_is_evaluated_or_refused(cel in prop_oneof![any_text(), jumble(PIECES)]) {
        match world().compile(&cel) {
            Ok(expression) => prop_assert_eq!(expression.evaluate(&mut world()), expression.evaluate(&mut world())),
            Err(errors) => prop_assert!(errors.contains("cel:"), "{errors}"),
        }
    }

    #[test]
    fn functions_take_any_arguments_without_a_panic(arguments in prop::collection::vec(
        prop_oneof![
            any_value(),
            any_text().prop_map(Value::from),
            prop::sample::select(&[i64::MIN, -1, 0, 1, 2, 64, i64::MAX][..]).prop_map(Value::Int),
        ],
        1..5,
    )) {
        for function in functions::all().filter(|function| function.arity.contains(&arguments.len())) {
            match function.call(&mut meter::Meter::default(), &arguments) {
                Ok(value) => prop_assert_eq!(Value::from_json(&value.to_json()), Ok(value.outgoing())),
                Err(failure) => prop_assert!(failure.report("").to_string().len() < 600),
            }
        }
    }

    #[test]
    fn integer_arithmetic_is_exact_or_faults(a: i64, b: i64, shift in 0..64u32) {
        let b = b >> shift;
        let mut world = World { variables: vec![("a", a.into()), ("b", b.into())], ..world() };
        let (a, b) = (i128::from(a), i128::from(b));
        let exact = [Some(a + b), Some(a - b), Some(a * b), a.checked_div(b), a.checked_rem(b)];
        for (cel, exact) in ["a + b", "a - b", "a * b", "div(a, b)", "a % b"].into_iter().zip(exact) {
            prop_assert_eq!(world.run(cel).ok(), exact.and_then(|exact| exact.try_into().ok()).map(Value::Int));
        }
    }
}
