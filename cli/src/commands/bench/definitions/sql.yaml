name: bench-sql
description: Inserts one row, in the same commit as its own state.
do:
  - sql: insert into bench_ledger (id, amount) values ($1, $2)
    params: ["${instance.id}", "${input.n}"]
    rows: 1
output: ${input.n}
