name: bench-chain
description: Runs input.n tasks in sequence.
vars: {count: 0}
do:
  - for: round
    in: range(input.n)
    do:
      - task: bench-step
        input: ${count}
        into: count
output: ${count}
