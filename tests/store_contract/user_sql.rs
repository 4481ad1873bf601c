//! Users' statements commit with the state, and their faults stay their own.

use futures_util::future::join_all;

use super::fixture::Fixture;
use super::rows::*;
use tassel_node::testing::store::*;

super::contract! {
    statements_commit_with_the_state_or_not_at_all,
    parameters_bind_by_number_and_stay_text,
    rows_counts_what_was_changed_or_selected,
    what_is_not_one_statement_on_rows_is_refused,
    rejections_spare_concurrent_commits,
    an_endless_statement_is_rejected_alone,
}

async fn statements_commit_with_the_state_or_not_at_all(store: &Fixture) {
    store.script("create table t (n integer primary key)").await;
    let add = |n: &str| sql("insert into t values ($1)", n);
    assert_rejected(
        store.commit_with(&store.fence, vec![add("[1]"), add("[1]")], insert(&["a"])).await,
        "unique",
    );
    assert_fenced(store.commit_with(&fence("main", 9), vec![add("[2]")], insert(&["a"])).await);
    store
        .commit_with(&store.fence, vec![add("[3]"), sql("update t set n = n * 10", "[]")], insert(&["a"]))
        .await
        .unwrap();
    let conflict = store.commit_with(&store.fence, vec![add("[4]")], insert(&["a"])).await;
    assert!(matches!(conflict, Err(StoreError::Conflict(_))));
    assert_eq!(store.select("select n from t").await, ["30"]);
}

async fn parameters_bind_by_number_and_stay_text(store: &Fixture) {
    store.script("create table t (a text, b integer, c text, d text, e real, f text)").await;
    let params = r#"[7, "O'Brien'); -- $1 \\ 😀", null, {"k": [1]}, 1.5]"#;
    store
        .run(vec![sql("-- note\r\n/* more */ INSERT into t values ($2, $1, $3, $4, $5, $2);", params)])
        .await
        .unwrap();
    let text = r"O'Brien'); -- $1 \ 😀";
    assert_eq!(store.select("select * from t").await, [format!(r#"{text}|7|null|{{"k":[1]}}|1.5|{text}"#)]);
    for params in ["[]", "[1, 2]"] {
        assert_rejected(store.run(vec![sql("insert into t (b) values ($1)", params)]).await, "parameters");
    }
}

async fn rows_counts_what_was_changed_or_selected(store: &Fixture) {
    store.script("create table t (n integer); insert into t values (1), (2), (3)").await;
    for (text, rows) in [
        ("update t set n = n where n > 1", 2),
        ("select * from t", 3),
        ("update t set n = 0 where n > 9", 0),
        ("with low as (select 1 as n) delete from t where n in (select n from low) returning n", 1),
    ] {
        let expecting = |rows| vec![Statement { rows: Some(rows), ..sql(text, "[]") }];
        assert_rejected(store.run(expecting(rows + 1)).await, &format!("affected {rows} rows"));
        store.run(expecting(rows)).await.unwrap();
    }
}

async fn what_is_not_one_statement_on_rows_is_refused(store: &Fixture) {
    store.script("create table t (n integer)").await;
    for (text, why) in [
        ("commit", "must start"),
        ("/* select */ END", "must start"),
        ("/* /* */ select */ commit", "must start"),
        ("--\rcommit --\nselect 1", "must start"),
        ("drop table t", "must start"),
        ("", "must start"),
        ("select 1\0", "nul"),
        ("select 1; commit", ""),
        ("select 1; select 2", "multiple"),
        ("select * from missing", "missing"),
        ("select from from", "syntax"),
    ] {
        let statements = vec![sql("insert into t values (1)", "[]"), sql(text, "[]")];
        assert_rejected(store.commit_with(&store.fence, statements, insert(&["a"])).await, why);
    }
    assert_eq!(
        (store.select("select count(*) from t").await, store.get("a").await),
        (vec!["0".into()], None)
    );
}

async fn rejections_spare_concurrent_commits(store: &Fixture) {
    let schema = "create table parent (id integer primary key);
        create table child (parent integer references parent deferrable initially deferred)";
    store.script(schema).await;
    let commits = (0..30).map(|n| async move {
        let add = |table| sql(&format!("insert into {table} values ($1)"), &format!("[{n}]"));
        let parents = vec![add("parent"); n % 3];
        let outcome = store
            .commit_with(&store.fence, [vec![add("child")], parents].concat(), insert(&[&n.to_string()]))
            .await;
        match n % 3 {
            0 => assert_rejected(outcome, "foreign key"),
            1 => assert!(outcome.is_ok(), "{outcome:?}"),
            _ => assert_rejected(outcome, "unique"),
        }
        assert_eq!(store.get(&n.to_string()).await.is_some(), n % 3 == 1);
    });
    join_all(commits).await;
    assert_eq!(store.select("select count(*), sum(parent % 3) from child").await, ["10|10"]);
}

async fn an_endless_statement_is_rejected_alone(store: &Fixture) {
    store.script("create table t (n bigint)").await;
    let endless =
        "with recursive r(n) as (select 1 union all select n from r) insert into t select count(*) from r";
    let quick = || store.run(vec![sql("insert into t values (1)", "[]")]);
    let (before, slow, after) = tokio::join!(quick(), store.run(vec![sql(endless, "[]")]), quick());
    assert_rejected(slow, "time");
    before.and(after).unwrap();
    assert_eq!(store.select("select n from t").await, ["1", "1"]);
}
