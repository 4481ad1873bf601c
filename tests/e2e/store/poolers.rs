//! Users' SQL behind PgBouncer.

use crate::support::*;

const CONNECT_QUERY: &str =
    "set work_mem = 7777; set lock_timeout = 55000; set app.region = north; set role application";

async fn start_pooled_cluster(node_count: usize, pooler_settings: &str) -> (Cluster, PgBouncer) {
    let mut cluster = Cluster::empty(Store::postgres().await).await;
    let Store::Postgres(url) = &cluster.store else { unreachable!() };
    let create_role = "do $$ begin create role application superuser;
        exception when duplicate_object or unique_violation then end $$";
    cluster.sql.run(create_role).await;
    let pooler = PgBouncer::start(url, CONNECT_QUERY, pooler_settings).await;
    for _ in 0..node_count {
        cluster.add_with(cluster.serve().env("TASSEL_STORE", &pooler.url)).await;
    }
    cluster.balanced().await;
    (cluster, pooler)
}

#[tokio::test]
async fn a_sql_step_leaves_the_settings_of_a_pooler_as_they_were() {
    let (cluster, _pooler) = start_pooled_cluster(1, "").await;
    cluster.sql.run("create table observed (id serial, settings text);
        create procedure set_tenant(name text) language plpgsql as $$ begin perform set_config('app.tenant', name, false); end $$").await;
    let definition = r#"
        name: w
        do:
          - for: change
            in: "[['geqo', 'on'], ['work_mem', '1MB'], ['app.region', 'south'], ['app.tenant', 'a'], ['search_path', 'x'], ['application_name', 'x'], ['role', 'pg_monitor']]"
            do:
              - sql: call set_tenant('b')
              - {sql: "select set_config($1, $2, false)", params: ["${change[0]}", "${change[1]}"]}
              - sql: >
                  insert into observed (settings) values (concat_ws(' ', current_setting('work_mem'),
                  current_setting('app.region'), nullif(current_setting('app.tenant', true), ''),
                  current_setting('application_name'), current_user))
    "#;
    let () = cluster.deploy([definition]).await.start("w", &()).result().await.unwrap();
    let observed = cluster.sql.rows("select settings from observed order by id").await;
    assert_eq!(observed, ["7777kB north tassel application"; 7]);
}

#[tokio::test]
async fn the_row_locks_of_a_frozen_node_are_released_whatever_its_session_is_called() {
    let (mut cluster, _pooler) = start_pooled_cluster(2, "application_name_add_host = 1").await;
    cluster.sql.run("create table account (balance integer); insert into account values (0)").await;
    let definition = "
        name: deposit
        do:
          - transaction:
              - sql: select set_config('application_name', 'other', true)
              - sql: update account set balance = balance + 1
              - sql: select pg_sleep(1)";
    let client = cluster.deploy([definition]).await;
    let id = cluster.owners().await.id_on(0, "deposit");
    client.start("deposit", &()).id(&id).await.unwrap();
    let sleeping =
        "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()";
    wait_until("the batch runs", async || cluster.sql.number(sleeping).await == 1).await;
    cluster.nodes[0].freeze();
    output(&cluster.client().await, &id).await;
    assert_eq!(cluster.sql.number("select balance from account").await, 1);
}
