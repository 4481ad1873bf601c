//! The checker must fail when the database is robbed of a safeguard.

use super::round::{Round, Setting};
use crate::support::{Catch, bounded};

async fn verdict(setting: Setting, sabotage: &str, fault: impl AsyncFnOnce(&mut Round)) -> String {
    let round = Round::open(setting, 0).await;
    round.cluster.sql.run(sabotage).await;
    let played = round.run(async |round| {
        fault(round).await;
        std::future::pending().await
    });
    let Err(violation) = bounded("the checker fails", played).await else { unreachable!() };
    format!("{violation:#}")
}

/// Which harm the checker sees first is a matter of chance.
fn assert_is_harm_to_the_books(verdict: &str) {
    let harms = ["was made twice", "was taken twice", "state and its SQL disagree", "made money", "overtook"];
    assert!(harms.iter().any(|harm| verdict.contains(harm)), "{verdict}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_checker_fails_without_the_fence() {
    let sabotage = "
        do $$ declare fence oid := 'tassel.fence'::regproc; begin
            execute format('create or replace function tassel.fence(%s) returns void language plpgsql as %L',
                pg_get_function_arguments(fence), 'begin end');
        end $$";
    let verdict = verdict(Setting::Usual, sabotage, async |round| round.freeze(Catch::Whole).await).await;
    assert_is_harm_to_the_books(&verdict);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_checker_fails_without_request_ids() {
    let sabotage = "
        create function forget() returns trigger language plpgsql as 'begin return null; end';
        create trigger forget before insert on tassel.requests for each row execute function forget()";
    assert_is_harm_to_the_books(&verdict(Setting::OneNode, sabotage, async |_| {}).await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_checker_fails_without_outbox_consumption() {
    let sabotage = "
        create function keep() returns trigger language plpgsql as $$ begin
            insert into tassel.outbox overriding system value select old.*;
            return null;
        end $$;
        create trigger keep after delete on tassel.outbox for each row execute function keep()";
    // A running node also remembers which rows it has taken.
    let restarts = async |round: &mut Round| loop {
        round.cluster.nodes[0].stop().await;
        round.cluster.nodes[0].restart().await;
        round.rng.wait(1000..3000).await;
    };
    assert_is_harm_to_the_books(&verdict(Setting::OneNode, sabotage, restarts).await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_checker_fails_without_cancel_timeout() {
    let round = Round::open(Setting::OneNode, 0).await;
    let violation = bounded("the checker fails", round.bank.run_without_cancel_timeout()).await;
    assert!(violation.contains("a charge was not refunded"), "{violation}");
}
