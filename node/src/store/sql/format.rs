//! The stored format's version, and the steps from one version to the next.

use std::collections::HashMap;

use crate::model::PARTITIONS;
use crate::store::OpenError;

/// What `get_partition` computes.
const HASH: &str = "xxh3-64";

/// The rows of the `meta` table, which every version can read. Empty for a new store.
#[derive(Debug, Default)]
pub struct Meta(pub HashMap<String, String>);

impl Meta {
    pub const QUERY: &str = "select name, value from tassel.meta";

    pub fn cluster_id(&self) -> Result<String, OpenError> {
        self.get("cluster_id").map(str::to_owned)
    }

    /// The script that brings the store up to date, if it is not. A new store takes the given cluster id.
    pub fn upgrade(&self, migrations: &[&str], cluster_id: uuid::Uuid) -> Result<Option<String>, OpenError> {
        let known = migrations.len();
        if self.0.is_empty() {
            return Ok(Some(format!(
                "{}
                 insert into tassel.meta values ('format', '{known}'), ('partitions', '{PARTITIONS}'),
                     ('hash', '{HASH}'), ('cluster_id', '{cluster_id}');
                 with recursive numbers(n) as (select 0 union all select n + 1 from numbers where n + 1 < {PARTITIONS})
                 insert into tassel.partitions (partition) select n from numbers;",
                migrations.concat()
            )));
        }
        let found = self.get("format")?.parse().map_err(|_| damaged("format"))?;
        if found > known {
            return Err(OpenError::Newer { found, known });
        }
        let (partitions, hash) = (self.get("partitions")?, self.get("hash")?);
        if partitions != PARTITIONS.to_string() || hash != HASH {
            return Err(OpenError::Invalid(format!(
                "the store has {partitions} partitions by {hash}, but this version of Tassel uses {PARTITIONS} by {HASH}"
            )));
        }
        Ok((found < known).then(|| {
            let steps = migrations[found..].concat();
            format!("{steps} update tassel.meta set value = '{known}' where name = 'format';")
        }))
    }

    fn get(&self, name: &str) -> Result<&str, OpenError> {
        self.0.get(name).map(String::as_str).ok_or_else(|| damaged(name))
    }
}

fn damaged(name: &str) -> OpenError {
    OpenError::Invalid(format!("the store's meta table has no valid `{name}`"))
}
