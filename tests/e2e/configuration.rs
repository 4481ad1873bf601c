//! The page about configuration says what `tassel serve --help` does.

use std::collections::BTreeSet;

use crate::support::*;

#[tokio::test]
async fn the_docs_list_every_flag_of_serve_with_its_variable() {
    let help = tassel(["serve", "--help"]).succeeds().await;
    let flags = help.lines().filter_map(|line| line.trim_start().strip_prefix("--")?.split(' ').next());
    let rows = flags.map(|flag| {
        let variable = format!("TASSEL_{}", flag.to_uppercase().replace('-', "_"));
        assert!(help.contains(&format!("[env: {variable}")), "--{flag} has no {variable}");
        (flag, variable)
    });

    let page = std::fs::read_to_string(repository("docs/configuration.md")).unwrap();
    let documented = page.lines().filter_map(|line| {
        let (flag, rest) = line.strip_prefix("| `--")?.split_once("` | `")?;
        Some((flag.split(' ').next()?, rest.split('`').next()?.to_owned()))
    });
    assert_eq!(BTreeSet::from_iter(documented), BTreeSet::from_iter(rows));
}
