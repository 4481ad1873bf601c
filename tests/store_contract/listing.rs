//! Lists and counts agree with a plain filter and sort.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tassel_engine::{Status, Time};

use super::fixture::Fixture;
use super::rows::*;
use tassel_node::testing::model::*;
use tassel_node::testing::store::*;

super::contract!(pages_and_counts_match_a_model);

const LETTERS: [&str; 11] = ["a", "A", "b", "%", "_", "\\", "'", "/", "😀", "\u{d7ff}", "\u{10ffff}"];
const WORKFLOWS: [&str; 3] = ["order", "Order", "order%"];
const CAUSES: [&str; 4] = ["declined", "declined.twice", "sql", "tassel.sql"];

async fn pages_and_counts_match_a_model(store: &Fixture) {
    assert_eq!(store.count_instances(&Filter::default()).await.unwrap(), []);
    let random = &mut StdRng::seed_from_u64(1);
    let rows: BTreeMap<_, _> =
        (0..400).map(|_| any_row(random)).map(|row| (row.summary.id.clone(), row)).collect();
    store.write(Commit { inserted: rows.values().cloned().collect(), ..Commit::default() }).await;

    for _ in 0..80 {
        let filter = any_filter(random);
        let mut expected: Vec<_> =
            rows.values().map(|row| row.summary.clone()).filter(|row| passes(row, &filter)).collect();
        if filter.id_prefix.is_none() {
            expected.sort_by_key(|row| std::cmp::Reverse((row.created_at, row.id.clone())));
        }
        let mut after = None;
        for page in expected.chunks(13).chain([&[][..]]) {
            assert_eq!(store.list_instances(&filter, after.as_ref(), 13).await.unwrap(), page, "{filter:?}");
            after = page.last().map(|last| Cursor { created_at: last.created_at, id: last.id.to_string() });
        }
        assert_eq!(store.count_instances(&filter).await.unwrap(), counts(&expected), "{filter:?}");
    }
}

fn any_row(random: &mut StdRng) -> InstanceRow {
    let mut row =
        instance(&(0..random.random_range(1..5)).map(|_| pick(random, &LETTERS)).collect::<String>());
    row.summary.workflow = pick(random, &WORKFLOWS).into();
    row.summary.status = *Status::ALL.choose(random).unwrap();
    row.summary.cause = sometimes(random, &CAUSES).map(Into::into);
    if let Some(first) = &row.summary.cause {
        let others = CAUSES.into_iter().filter(|cause| *cause != &**first && random.random_bool(0.3));
        row.summary.other_causes = others.map(Into::into).collect();
    }
    row.summary.created_at = Time(random.random_range(0..8));
    row
}

fn any_filter(random: &mut StdRng) -> Filter {
    let statuses = random.random_range(0..3);
    Filter {
        workflow: sometimes(random, &WORKFLOWS),
        statuses: Status::ALL.sample(random, statuses).copied().collect(),
        paused_needs_incident: random.random_bool(0.4),
        id_prefix: sometimes(random, &LETTERS),
        cause: sometimes(random, &CAUSES),
    }
}

fn pick(random: &mut StdRng, choices: &[&str]) -> String {
    choices.choose(random).unwrap().to_string()
}

fn sometimes(random: &mut StdRng, choices: &[&str]) -> Option<String> {
    random.random_bool(0.4).then(|| pick(random, choices))
}

fn passes(row: &Summary, filter: &Filter) -> bool {
    filter.workflow.as_deref().is_none_or(|workflow| *row.workflow == *workflow)
        && (filter.statuses.is_empty() || filter.statuses.contains(&row.status))
        && filter.id_prefix.as_deref().is_none_or(|prefix| row.id.starts_with(prefix))
        && !(filter.paused_needs_incident && row.status == Status::Paused && row.cause.is_none())
        && filter.cause.as_deref().is_none_or(|expected| row.causes().any(|cause| cause == expected))
}

fn counts(rows: &[Summary]) -> Vec<Count> {
    let mut counts = BTreeMap::new();
    for row in rows {
        let cause = row.cause.as_deref().map(String::from);
        *counts
            .entry((row.workflow.to_string(), row.status, cause, row.other_causes.clone()))
            .or_default() += 1;
    }
    counts
        .into_iter()
        .map(|((workflow, status, cause, other_causes), count)| Count {
            workflow,
            status,
            cause,
            other_causes,
            count,
        })
        .collect()
}
