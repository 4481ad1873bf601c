name: bench-named-chain
description: Runs input.n tasks in sequence, under input.names different names.
vars: {count: 0}
do:
  - for: round
    in: range(input.n)
    do:
      - task: bench-step-${(input.first + round) % input.names}
        input: ${count}
        into: count
output: ${count}
