use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn any_text() -> impl Strategy<Value = String> {
    prop::collection::vec(any::<char>(), 0..12).prop_map(String::from_iter)
}

/// Texts made of `pieces`, which get further into a parser than random characters do.
pub fn jumble(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat())
}

fn nested(leaf: impl Strategy<Value = Value> + 'static) -> impl Strategy<Value = Value> {
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(|items| Value::list(items).unwrap()),
            prop::collection::vec((any_text().prop_map(Arc::from), inner), 0..4)
                .prop_map(|entries| Value::map(entries).unwrap()),
        ]
    })
}

pub fn any_json() -> impl Strategy<Value = Value> {
    nested(prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::Int),
        any::<f64>().prop_map(|float| Value::number(float).unwrap_or_default()),
        any_text().prop_map(Value::from),
    ])
}

pub fn any_value() -> impl Strategy<Value = Value> {
    nested(prop_oneof![
        any_json(),
        any::<i64>().prop_map(|nanos| Value::Timestamp(
            Timestamp::from_epoch(SignedDuration::from_nanos(nanos)).unwrap()
        )),
        "-?[0-9]{1,45}\\.[0-9]{0,4}(e-?[0-9]{1,2})?"
            .prop_map(|text| Value::Decimal(Decimal::parse(&text).unwrap())),
        any::<i64>().prop_map(|nanos| Value::Duration(SignedDuration::from_nanos(nanos))),
    ])
}

fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn json_round_trips(value in any_json()) {
        prop_assert_eq!(json(&value.to_json()), value);
    }

    #[test]
    fn the_stored_form_round_trips(value in any_value()) {
        let mut bytes = Vec::new();
        value.encode(&mut bytes);
        prop_assert_eq!(Value::decode(&bytes), Ok(value));
        prop_assert_eq!(Value::decode(&bytes[..bytes.len() - 1]), Err(ValueError::Corrupt));
    }

    #[test]
    fn damaged_bytes_are_refused_or_give_a_sound_value(value in any_value(), at: prop::sample::Index, byte: u8) {
        let mut bytes = Vec::new();
        value.encode(&mut bytes);
        *at.get_mut(&mut bytes) = byte;
        if let Ok(damaged) = Value::decode(&bytes) {
            prop_assert_eq!(json(&damaged.to_json()), damaged.outgoing());
        }
    }

    #[test]
    fn outgoing_is_what_json_carries_and_no_larger(value in any_value()) {
        prop_assert_eq!(value.outgoing(), json(&value.to_json()));
        prop_assert!(value.outgoing().size() <= value.size());
    }

    #[test]
    fn size_is_the_length_of_json(value in any_json(), text in "[\\x00-\\x7f]{0,600}") {
        let value = Value::map([(text.as_str().into(), value), ("text".into(), text.into())]).unwrap();
        prop_assert_eq!(value.size(), value.to_json().len());
    }
}

#[test]
fn numbers_stay_exact_or_are_refused() {
    let text = "[9007199254740993,-9223372036854775808,9223372036854775807,0.1]";
    assert_eq!(json(text).to_json(), text);
    assert_eq!(json("[7.0, 1e3, -0.0]").to_json(), "[7,1000,0]");
    assert_eq!(
        json(r#"[9007199254740993.0, true, "9007199254740993.0", -9223372036854775807.00]"#).to_json(),
        r#"[9007199254740993,true,"9007199254740993.0",-9223372036854775807]"#
    );
    for long in ["9223372036854775808", "-9223372036854775809", "123456789012345678901234567890"] {
        let refusal = Value::from_json(&format!(r#"{{"a\\": [1e30, {long}]}}"#));
        assert_eq!(refusal, Err(ValueError::LongInteger(long.into())));
    }
    assert!(Value::from_json(r#"[1e30, true, "\" 123456789012345678901234567890"]"#).is_ok());
    assert!(Value::from_json("1e999").is_err());
}

#[test]
fn json_is_read_as_people_save_it() {
    assert_eq!(
        json("\u{feff}{\r\n\t\"b\": 1, \"a\": \"\\ud83d\\ude00\\u0000\", \"b\": 2}\r\n").to_json(),
        r#"{"a":"😀\u0000","b":2}"#
    );
    assert!(Value::from_json("{} x").unwrap_err().to_string().contains("line 1 column 4"));
}

#[test]
fn depth_and_size_are_limited() {
    let brackets = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let deepest = json(&brackets(VALUE_DEPTH));
    assert_eq!(deepest.depth(), VALUE_DEPTH);
    assert_eq!(Value::list(vec![deepest]), Err(ValueError::TooDeep));
    assert_eq!(Value::from_json(&brackets(100_000)), Err(ValueError::TooDeep));
    assert_eq!(Value::decode(&[6, 1].repeat(100_000)), Err(ValueError::Corrupt));

    let half = Value::from("x".repeat(PAYLOAD_BYTES / 2));
    assert_eq!(Value::list(vec![half.clone(), half]), Err(ValueError::TooLarge));
    assert_eq!(Value::from_json(&format!("\"{}\"", "x".repeat(PAYLOAD_BYTES))), Err(ValueError::TooLarge));
}

#[test]
fn outgoing_shares_what_holds_no_time() {
    let plain = json("[1, 2]");
    let mixed = Value::list(vec![plain.clone(), Value::Duration(SignedDuration::from_secs(90))]).unwrap();
    assert_eq!(mixed.outgoing(), json(r#"[[1, 2], "90s"]"#));
    assert_eq!(mixed.outgoing().as_list().unwrap()[0].identity(), plain.identity());
}

#[test]
fn the_records_of_a_large_stored_value_share_their_keys() {
    let record = Value::map([("name".into(), Value::Int(1))]).unwrap();
    let value = Value::decode(&Value::list(vec![record; 5000]).unwrap().to_bytes()).unwrap();
    let key = |at: usize| value.as_list().unwrap()[at].as_map().unwrap().entries()[0].0.clone();
    assert!(std::sync::Arc::ptr_eq(&key(0), &key(4999)));
}

#[test]
fn a_fraction_that_a_double_would_change_is_a_decimal() {
    let text = "[12345678901234567.89,99999999999999.99,0.10000000000000001,123456789012345678901234567.0]";
    assert_eq!(json(text).to_json(), text);
    assert!(json(text).as_list().unwrap().iter().all(|number| matches!(number, Value::Decimal(_))));
    assert!(matches!(json("0.30000000000000004"), Value::Float(_)));
    assert_eq!(json("[1.50, 19.990000000000000000, 1e-400]").to_json(), "[1.5,19.99,0]");
}
