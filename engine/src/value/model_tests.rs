//! Lazy, segmented and decoded values against plain ones, and the JSON reader against serde_json.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::Index;

use super::tests::{any_json, any_value, jumble, seeded};
use super::*;

/// The same value, with nothing but slices of items.
fn make_plain(value: &Value) -> Value {
    match value {
        Value::List(list) => Value::list(list.iter().map(make_plain).collect()).unwrap(),
        Value::Map(map) => Value::map(map.iter().map(|(key, item)| (key.clone(), make_plain(item)))).unwrap(),
        _ => value.clone(),
    }
}

fn assert_same(actual: &Value, plain: &Value) {
    for value in [actual, &Value::decode(&actual.to_bytes()).unwrap()] {
        assert_eq!(
            (value.size(), value.depth(), value.to_json()),
            (plain.size(), plain.depth(), plain.to_json())
        );
        assert_eq!(value, plain);
        assert_eq!(value.outgoing(), plain.outgoing());
    }
}

fn assert_minimal_patch(base: &Value, value: &Value) {
    let JsonPatch { prefix_bytes, replacement, suffix_bytes } = value.diff_json(base);
    let (base, expected) = (base.to_json(), value.to_json());
    let replaced = &base[prefix_bytes..base.len() - suffix_bytes];
    assert_eq!([&base[..prefix_bytes], &replacement, &base[base.len() - suffix_bytes..]].concat(), expected);
    if !replaced.is_empty() && !replacement.is_empty() {
        assert_ne!(replaced.chars().next(), replacement.chars().next());
        assert_ne!(replaced.chars().next_back(), replacement.chars().next_back());
    }
}

/// Up to a few leaves' worth of small and large items.
fn any_items() -> impl Strategy<Value = Vec<Value>> {
    (any_value(), 0..70_usize, prop::sample::select(&[1, 100, 400, 600][..])).prop_map(
        |(first, count, size)| {
            let rest = (0..count).map(|index| Value::from(format!("{index:0size$}")));
            [first].into_iter().chain(rest).collect()
        },
    )
}

fn make_lazy(value: Value, is_lazy: bool) -> Value {
    if is_lazy && !value.holds_time() && !value.holds_decimal() {
        Value::from_json(&value.to_json()).unwrap()
    } else {
        value
    }
}

const JSON_PIECES: &[&str] = &[
    "[",
    "]",
    "{",
    "}",
    ",",
    " ",
    "\n",
    r#""a":"#,
    r#""b":"#,
    r#""\u0061":"#,
    r#""a\"":"#,
    r#""":"#,
    r#""é\/\n""#,
    "0",
    "-",
    "1.50",
    "1e2",
    "0.00001",
    "null",
    "true",
    "[]",
    "{}",
    r#"{"b":[1],"a":{"z":0,"y":1},"b":2}"#,
    r#""\ud83d""#,
    "NaN",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn joined_and_sliced_lists_are_plain_lists(
        steps in prop::collection::vec((0..8_u8, any_items(), any::<bool>(), any::<[Index; 2]>()), 1..30),
    ) {
        let (mut list, mut model) = (List::new(Vec::new()).unwrap(), Vec::new());
        for (operation, items, is_lazy, [first, second]) in steps {
            let other = make_lazy(Value::list(items.clone()).unwrap(), is_lazy).as_list().unwrap().clone();
            let [first, second] = [first, second].map(|index| index.index(model.len() + 1));
            let range = first.min(second)..first.max(second);
            let base = Value::List(list.clone());
            (list, model) = match operation {
                0 => (list.slice(range.clone()).unwrap(), model[range].to_vec()),
                1 if model.len() < 1000 => (list.concat(&list).unwrap(), [&model[..], &model].concat()),
                2 | 3 => (other.concat(&list).unwrap(), [items, model].concat()),
                _ => (list.concat(&other).unwrap(), [model, items].concat()),
            };
            assert_minimal_patch(&base, &Value::List(list.clone()));
            prop_assert_eq!((list.len(), list.get(first), list.last()), (model.len(), model.get(first), model.last()));
        }
        assert_same(&Value::List(list), &Value::list(model).unwrap());
    }

    #[test]
    fn merged_maps_are_plain_maps(steps in prop::collection::vec((any_items(), 1..999_usize, any::<[bool; 2]>()), 1..30)) {
        let (mut map, mut model) = (Map::new(Vec::new()).unwrap(), BTreeMap::new());
        for (items, stride, [is_lazy, is_overwriting]) in steps {
            let keys = (0..).map(|index| Arc::<str>::from(format!("{}", index * stride % 1000)));
            let entries = BTreeMap::from_iter(keys.zip(items));
            let other = make_lazy(Value::map(entries.clone()).unwrap(), is_lazy).as_map().unwrap().clone();
            let base = Value::Map(map.clone());
            (map, model) = match is_overwriting {
                true => (map.merge(&other).unwrap(), model.into_iter().chain(entries).collect()),
                false => (other.merge(&map).unwrap(), entries.into_iter().chain(model).collect()),
            };
            assert_minimal_patch(&base, &Value::Map(map.clone()));
        }
        for key in (0..1000).map(|key| key.to_string()) {
            prop_assert_eq!(map.find(&key), model.get(&*key).cloned());
        }
        assert_same(&Value::Map(map), &Value::map(model).unwrap());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn a_lazy_value_is_a_plain_one(plain in any_json()) {
        let lazy = Value::from_json(&serde_json::to_string_pretty(&plain).unwrap()).unwrap();
        for (key, item) in plain.as_map().into_iter().flat_map(Map::iter) {
            prop_assert_eq!(lazy.as_map().unwrap().find(key), Some(item.clone()));
            prop_assert_eq!(lazy.as_map().unwrap().find(&format!("{key}?")), plain.get(&format!("{key}?")).cloned());
        }
        assert_same(&lazy, &plain);
        assert_same(&make_plain(&lazy), &plain);
    }

    #[test]
    fn a_patch_turns_any_json_into_any_other(items in [any_value(), any_value()], is_lazy in any::<[bool; 2]>()) {
        let [base, value] = [0, 1].map(|index| {
            let padding = Value::from("é".repeat(LARGE_VALUE_BYTES));
            make_lazy(Value::list(vec![padding.clone(), items[index].clone(), padding]).unwrap(), is_lazy[index])
        });
        assert_minimal_patch(&base, &value);
        assert_minimal_patch(&items[0], &items[1]);
    }

    #[test]
    fn json_is_accepted_and_read_as_serde_json_does(text in jumble(JSON_PIECES), wrapper in 0..3_usize) {
        let text = [text.clone(), format!("[{text}]"), format!("{{{text}}}")][wrapper].clone();
        let expected = serde_json::from_str::<serde_json::Value>(&text).ok();
        let expected = expected.and_then(|json| Value::from_json(&json.to_string()).ok());
        let actual = Value::from_json(&text).ok();
        prop_assert_eq!(actual.as_ref().map(Value::to_json), expected.as_ref().map(|value| make_plain(value).to_json()));
    }

    #[test]
    fn a_number_keeps_its_value_and_has_one_spelling(token in "-?(0|[1-9][0-9]{0,17})(\\.0{0,5}[0-9]{1,14})?(e-?[0-9]{1,2})?") {
        let (alone, listed) = (Value::from_json(&token).unwrap(), Value::from_json(&format!("[{token}]")).unwrap());
        prop_assert_eq!(alone.to_big_decimal().unwrap().into_owned(), token.parse::<bigdecimal::BigDecimal>().unwrap());
        prop_assert_eq!(listed.to_json(), format!("[{alone:?}]"));
        prop_assert_eq!(make_plain(&listed).to_json(), listed.to_json());
    }
}

#[test]
fn trees_stay_low_under_any_joins_and_slices() {
    let mut list = List::new((0..20).map(|index| Value::from(format!("{index:0400}"))).collect()).unwrap();
    for _ in 0..200 {
        for _ in 0..7 {
            list = list.concat(&list).unwrap();
        }
        list = list.slice(list.len() / 2 - 10..list.len() / 2 + 10).unwrap();
    }
    assert_same(&Value::List(list.clone()), &make_plain(&Value::List(list)));
}

#[test]
fn joined_values_meet_the_size_limit() {
    let mut doubled = std::iter::successors(Some(List::new(vec![Value::Int(1)])), |list| {
        list.as_ref().ok().map(|list| list.concat(list))
    });
    assert_eq!(doubled.nth(22).unwrap().unwrap().len(), 1 << 22);
    assert_eq!(doubled.next(), Some(Err(ValueError::TooLarge)));
}

#[test]
fn a_number_with_millions_of_digits_is_rounded_once() {
    let token = format!("1.{}5{}1", "0".repeat(37), "0".repeat(4 << 20));
    assert_eq!(Value::from_json(&token).unwrap().to_json(), format!("1.{}1", "0".repeat(36)));
}
