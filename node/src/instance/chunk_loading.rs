//! Reads the chunks that snapshots and history entries need: for many instances at once, in a few round trips.

use tassel_engine::{Chunk, ChunkSearch, Instance, TRANSIENT_CHUNKS};

use crate::store::{ChunkRow, ChunkSelection, InstanceRow, PartitionStore, StoreResult};

/// The chunks of each row. Only for the instances' owner, since a commit may drop transient chunks at any moment.
pub(crate) async fn load_snapshot_chunks(
    store: &dyn PartitionStore,
    rows: &[InstanceRow],
) -> StoreResult<Vec<Vec<Chunk>>> {
    let mut searches =
        Vec::from_iter(rows.iter().map(|row| (&*row.summary.id, ChunkSearch::for_snapshot(&row.snapshot))));
    let with_transient =
        rows.iter().enumerate().filter(|(_, row)| Instance::has_transient_chunks(&row.snapshot));
    let transient = with_transient
        .map(|(index, _)| (index, ChunkSelection::Range { numbers: TRANSIENT_CHUNKS, max_count: usize::MAX }))
        .collect();
    run_searches(store, &mut searches, transient).await?;
    Ok(searches.into_iter().map(|(_, search)| search.chunks).collect())
}

/// Returns `found`, and the permanent chunks that they or `search` need.
pub(crate) async fn complete_search(
    store: &dyn PartitionStore,
    instance: &str,
    mut search: ChunkSearch,
    found: Vec<ChunkRow>,
) -> StoreResult<Vec<Chunk>> {
    add_rows(&mut search, found);
    let mut searches = [(instance, search)];
    run_searches(store, &mut searches, Vec::new()).await?;
    let [(_, search)] = searches;
    Ok(search.chunks)
}

/// Each round reads one level of references. `selections` join the first, each with the index of its search.
async fn run_searches(
    store: &dyn PartitionStore,
    searches: &mut [(&str, ChunkSearch)],
    mut selections: Vec<(usize, ChunkSelection)>,
) -> StoreResult<()> {
    loop {
        let missing = searches.iter_mut().map(|(_, search)| search.take_missing()).enumerate();
        let missing = missing.filter(|(_, numbers)| !numbers.is_empty());
        selections.extend(missing.map(|(index, numbers)| (index, ChunkSelection::Numbers(numbers))));
        if selections.is_empty() {
            return Ok(());
        }
        let (indices, requests): (Vec<_>, Vec<_>) =
            selections.drain(..).map(|(index, selection)| (index, (searches[index].0, selection))).unzip();
        for (index, rows) in indices.into_iter().zip(store.select_chunks(requests).await?) {
            add_rows(&mut searches[index].1, rows);
        }
    }
}

fn add_rows(search: &mut ChunkSearch, rows: Vec<ChunkRow>) {
    rows.into_iter().for_each(|ChunkRow { number, bytes }| search.add(Chunk { number, bytes }));
}
