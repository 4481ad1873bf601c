//! Readers see only committed states.

use tassel_client::api::Status;

use crate::support::*;

const REWRITE: &str = "
name: rewrite
vars: {document: ''}
do:
  - for: round
    in: range(40)
    do:
      - receive: update
      - {for: index, in: range(8), do: [{set: {document: '${input + uuid()}'}}, persist]}
      - reply: done
";

async fn a_large_variable_that_is_being_rewritten_reads_as_a_committed_state(cluster: Cluster) {
    let client = cluster.deploy([REWRITE]).await;
    client.start("rewrite", &"x".repeat(4096)).id("a").await.unwrap();
    let write = async {
        for _ in 0..40 {
            client.instance("a").send("update", &()).reply::<String>().await.unwrap();
        }
    };
    let read = concurrently(0..4, async |_| {
        loop {
            let outcome = client.instance("a").get().await.unwrap().outcome.unwrap();
            assert_eq!(outcome.error, None);
            if outcome.status() == Status::Completed {
                break;
            }
        }
    });
    tokio::join!(write, read);
}

on_both_stores!(a_large_variable_that_is_being_rewritten_reads_as_a_committed_state);
