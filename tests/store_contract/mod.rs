//! What every store promises, grouped by guarantee and run against each of them.

mod atomicity;
mod fixture;
mod listing;
mod ownership;
mod pending_work;
mod postgres;
mod rows;
mod scale;
mod sql_groups;
mod sqlite;
mod state;
mod table_guard;
mod tls;
mod upgrades;
mod user_sql;

/// Makes a test for each store of each `async fn(&Fixture)` that is named.
macro_rules! contract {
    ($($test:ident),+ $(,)?) => {
        $crate::store_contract::contract!(@on sqlite_file: $($test)+);
        $crate::store_contract::contract!(@on sqlite_memory: $($test)+);
        $crate::store_contract::contract!(@on simulated: $($test)+);
        $crate::store_contract::contract!(@on postgres: $($test)+);
    };
    (@on $store:ident: $($test:ident)+) => {
        mod $store {$(
            #[tokio::test]
            async fn $test() {
                super::$test(&$crate::store_contract::fixture::Fixture::$store().await).await;
            }
        )+}
    };
}
use contract;
