use proptest::prelude::*;

use super::*;
use crate::limits::DEFINITION_DEPTH;
use crate::value::tests::{any_json, any_text, jumble, seeded};

fn parse(text: &str) -> Result<Node, Diagnostics> {
    Source::new("w.yaml", text).parse()
}

fn json(text: &str) -> String {
    parse(text).unwrap().to_value().unwrap().to_json()
}

fn error(text: &str) -> String {
    parse(text).expect_err(text).to_string()
}

#[test]
fn scalars_follow_yaml_1_2() {
    assert_eq!(
        json("[No, on, 01234, 1_000, 12:30, 2030-01-01, inf, nan, 1.2.3, '1', e5]"),
        r#"["No","on","01234","1_000","12:30","2030-01-01","inf","nan","1.2.3","1","e5"]"#
    );
    assert_eq!(
        json("[true, False, ~, null, 0, -7, +7, 0x1F, 0o17, 0.5, -.5, 1e3]"),
        "[true,false,null,null,0,-7,7,31,15,0.5,-0.5,1000]"
    );
    assert_eq!(json("a:\n1: x\ntrue: y"), r#"{"1":"x","a":null,"true":"y"}"#);
    assert_eq!(json("# nothing\n"), "null");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "名前: Привет 😀\ndo:\n  - log: |\n      a\n      b\n";
    for saved in [
        format!("\u{feff}{clean}"),
        format!("---\n{clean}...\n"),
        format!("\u{feff}%YAML 1.2\n---\n{clean}---\n").replace('\n', "\r\n"),
        "{\r\n\t\"名前\":\t\"Привет \\ud83d\\ude00\",\r\n\t\"do\": [\r\n\t\t{\"log\":\"a\\nb\\n\"}\r\n\t]\r\n}".into(),
    ] {
        assert_eq!(json(&saved), json(clean), "{saved}");
    }
}

#[test]
fn what_yaml_would_misread_says_to_quote() {
    for text in [
        "if: !done",
        "if: !done\nthen: []",
        "if: ! done",
        "if: !(a || b)",
        "if: !name.startsWith(\"x\")",
        "if: !a && b",
        "if: a ? b : c",
        "if: 'a' == b",
        "log: order #${id}",
        "log: #${id}",
        "log: #${id}\nnext: 1",
        "- #${id}\n- 1",
        "log: ${a + ' #b'}",
        "log: ${a ? b : c}",
        "log: ${{a: 1}}",
        "- ${a ? b : c}",
        "set: {n: ${n + 1}}",
        "params: [${a}, ${b}]",
        "set: {n: ${n}\n  }",
    ] {
        assert!(error(text).contains("quote"), "{text}: {}", error(text));
    }
    assert_eq!(
        json("a: 'x #${y}' # ${z}\n# ${z}\nb: ${c} # fine\nd: # ${z}\n  - 1"),
        r#"{"a":"x #${y}","b":"${c}","d":[1]}"#
    );
    assert_eq!(json("-\n# ${z}\n- 1\n-\n  # ${z}\n"), "[null,1,null]");
    assert_eq!(json("a:\n# ${z}\nb: 1"), r#"{"a":null,"b":1}"#);
}

#[test]
fn errors_read_like_a_compilers() {
    let expected = "\
error: duplicate key `ключ`
 --> w.yaml:2:14
  |
2 | a: {ключ: 1, ключ: 2}
  |              ^^^^

error: the integer 9223372036854775808 does not fit in 64 bits; quote it to keep it as text
 --> w.yaml:3:4
  |
3 | b: 9223372036854775808
  |    ^^^^^^^^^^^^^^^^^^^";
    assert_eq!(error("# é\r\na: {ключ: 1, ключ: 2}\r\nb: 9223372036854775808\r\n"), expected);
    assert!(error("a: 1\n---\nb: 2").contains("second"));
    assert!(error("\"\x7f\"").contains("write it as \\u007f"));
    assert!(error("a:\u{a0}1\nb: 2").contains("no-break space"));
    assert!(error("a: .inf").contains("infinite"));
    assert!(error(&"a: 1\n".repeat(1000)).ends_with("and 949 more errors"));
    assert!(!error("\"\\e[2J\": 1\n\"\\e[2J\": 2").contains('\x1b'));
}

#[test]
fn keys_and_values_know_their_place() {
    let source = Source::new("w.yaml", "é: 1\ndo:\n  - {ü: 1, log: hi}\n");
    let root = source.parse().unwrap();
    let entry = &root.get("do").unwrap().as_list().unwrap()[0].as_map().unwrap()[1];
    assert_eq!((source.line(entry.key_span), source.column(entry.key_span)), (3, 12));
    assert_eq!(&source.text()[entry.value.span.range()], "hi");
}

#[test]
fn aliases_work_until_they_explode() {
    assert_eq!(
        json("a: &x {p: 1, q: 2}\nb: *x\nc: {q: 3, <<: *x}"),
        r#"{"a":{"p":1,"q":2},"b":{"p":1,"q":2},"c":{"p":1,"q":3}}"#
    );
    let bomb: String =
        (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    assert!(error(&format!("a0: &a0 []\n{bomb}")).contains("expand past the limit"));
    let tower: String = (1..500).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert!(error(&format!("a0: &a0 []\n{tower}")).contains("nested deeper"));
    assert!(error("&a [*a]").contains("anchor"));
}

#[test]
fn size_and_depth_are_limited() {
    let flow = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let block = |depth| "- ".repeat(depth) + "x";
    for nest in [flow, block] {
        let deepest = parse(&nest(DEFINITION_DEPTH)).unwrap();
        assert!(deepest.to_value().unwrap_err().message.contains("64 levels"));
        assert!(error(&nest(DEFINITION_DEPTH + 1)).contains("400 levels"));
        assert!(error(&nest(100_000)).contains("400 levels"));
    }
    assert!(error(&"#".repeat(DEFINITION_BYTES + 1)).contains("4 MiB"));
}

#[test]
fn suggestions_are_near() {
    assert_eq!(nearest("recieve", ["reply", "receive", "retry"]), Some("receive"));
    assert_eq!(nearest("Total", ["total"]), Some("total"));
    assert_eq!(nearest("x", ["y"]), None);
    assert_eq!(nearest("banana", ["reply", "receive"]), None);
}

const PIECES: &[&str] = &[
    "a", "é", ": ", ":", "- ", "\n", "\r\n", "\r", "  ", "\t", "[", "]", "{", "}", ",", "'", "\"", "\\",
    "${", " #", "&a ", "*a", "!", "!é ", "|", ">", "? ", "---", "<<", "1", "\u{feff}", "\0",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn json_means_the_same_as_a_source(value in any_json()) {
        let tabbed = serde_json::to_string_pretty(&value).unwrap().replace("\n  ", "\n\t");
        for text in [value.to_json(), tabbed] {
            // YAML wants these escaped, though JSON does not.
            let escape = |c: char| match c {
                '\x7f'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => format!("\\u{:04x}", c as u32),
                _ => c.to_string(),
            };
            prop_assert_eq!(json(&text.chars().map(escape).collect::<String>()), value.to_json());
        }
    }

    #[test]
    fn any_text_gives_a_tree_or_a_placed_error(text in prop_oneof![any_text(), jumble(PIECES)]) {
        if let Err(errors) = parse(&text) {
            prop_assert!(errors.to_string().contains("w.yaml:"), "{errors}");
        }
    }
}
