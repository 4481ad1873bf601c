name: bench-fanout
description: Runs input.n tasks at once, and sums their results.
do:
  - for: number
    in: range(input.n)
    concurrency: all
    do:
      - task: bench-step
        input: ${number}
        into: next
    collect: next
    into: results
output: ${sum(results)}
