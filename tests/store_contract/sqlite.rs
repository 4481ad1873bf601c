//! What is particular to SQLite: its directory, its log, and the guard on our tables.

use std::path::Path;

use futures_util::future::join_all;
use rusqlite::Connection;

use super::fixture::{Backend, Fixture};
use super::rows::*;
use tassel_node::testing::store::*;

fn refusal(directory: &Path) -> String {
    Sqlite::open(directory).err().expect("it opened").to_string()
}

#[tokio::test]
async fn a_directory_is_opened_by_one_at_a_time_and_keeps_its_data() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("new ?#%/data");
    let store = Sqlite::open(&directory).unwrap();
    store.open_lane(&fence("a", 1), &node("a")).await.unwrap();
    store.commit(&fence("a", 1), insert(&["kept"])).await.unwrap();
    assert!(refusal(&directory).contains("in use by another"));

    let cluster_id = store.cluster_id().to_owned();
    drop(store);
    let store = Sqlite::open(&directory).unwrap();
    assert_eq!(store.cluster_id(), cluster_id);
    assert_eq!(store.load(&["kept".into()], &[]).await.unwrap().instances, [instance("kept")]);
}

#[test]
fn a_file_that_is_not_ours_to_use_is_refused_untouched() {
    for (change, why) in [
        (Some("update tassel_meta set value = '99' where name = 'format'"), "newer version"),
        (Some("update tassel_meta set value = '64' where name = 'partitions'"), "64 partitions"),
        (None, "not a database"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("tassel.db");
        drop(Sqlite::open(directory.path()).unwrap());
        match change {
            Some(sql) => Connection::open(&file).unwrap().execute_batch(sql).unwrap(),
            None => std::fs::write(&file, long_name(1)).unwrap(),
        }
        let before = std::fs::read(&file).unwrap();
        assert!(refusal(directory.path()).contains(why));
        assert!(std::fs::read(&file).unwrap() == before);
    }
}

#[tokio::test]
async fn our_tables_are_out_of_users_reach() {
    let store = Fixture::sqlite_memory().await;
    let schema = "create table t (n integer primary key autoincrement); create index i on t (n);
        create trigger sneak after delete on t begin delete from tassel_lanes; end;
        create view peek as select * from tassel_lanes; create virtual table words using fts5(body)";
    store.script(schema).await;
    for text in [
        "delete from TASSEL_INSTANCES",
        "select count(*) from main.\"tassel_lanes\"",
        "select 1 from tassel_lanes where lane = ?1 and token = ?2",
        "select * from peek",
        "delete from t",
        "update sqlite_sequence set seq = 0",
        "select * from pragma_journal_mode",
    ] {
        assert_rejected(store.run(vec![sql(text, "[]")]).await, "out of reach");
    }
    let Backend::Sqlite(sqlite, _) = &store.backend else { unreachable!() };
    for text in [
        "drop table tassel_chunks",
        "alter table tassel_chunks rename to mine",
        "create trigger spy after insert on tassel_instances begin select 1; end",
        "pragma synchronous = off",
        "attach ':memory:' as other",
        "begin",
    ] {
        assert!(sqlite.execute_script(text).unwrap_err().contains("out of reach"), "{text}");
    }
    let allowed = [
        ("insert into t select value from json_each($1)", "[[1, 2]]"),
        ("insert into words values ('a')", "[]"),
    ];
    store.run(allowed.map(|(text, params)| sql(text, params)).into()).await.unwrap();
    assert_eq!(store.select("select count(*) from t, words where words match 'a'").await, ["2"]);
}

#[tokio::test]
async fn a_statement_that_rolls_back_spares_its_group() {
    let store = &Fixture::sqlite_file().await;
    store.script("create table t (n integer primary key)").await;
    let add = async |n: i32| {
        store.run(vec![sql("insert or rollback into t values ($1)", &format!("[{}]", n / 2))]).await
    };
    assert_eq!(join_all((0..40).map(add)).await.iter().flatten().count(), 20);
    assert_eq!(store.select("select count(*) from t").await, ["20"]);
}

#[tokio::test]
async fn the_log_starts_over_under_steady_writes() {
    let store = Fixture::sqlite_file().await;
    let Backend::Sqlite(_, Some(directory)) = &store.backend else { unreachable!() };
    store.write(insert(&["a"])).await;
    for megabyte in 0..320_u32 {
        let row = InstanceRow { snapshot: vec![megabyte as u8; 1 << 20], ..instance("a") };
        tokio::join!(store.write(Commit { updated: vec![row], ..Commit::default() }), store.get("a"));
        assert!(directory.path().join("tassel.db-wal").metadata().unwrap().len() < 280 << 20);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_the_files_of_a_new_or_an_older_store() {
    use std::os::unix::fs::PermissionsExt;

    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("data");
    let get_mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let list_files = || Vec::from_iter(directory.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    for _ in 0..2 {
        let store = Sqlite::open(&directory).unwrap();
        assert_eq!(Vec::from_iter(list_files().iter().map(|path| get_mode(path))), [0o600; 4]);
        assert_eq!(get_mode(&directory), 0o700);
        drop(store);
        for path in list_files() {
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o644)).unwrap();
        }
    }
}
