name: bench-parent
description: Calls input.n children in sequence.
vars: {count: 0}
do:
  - for: round
    in: range(input.n)
    do:
      - call: bench-child
        instance: ${instance.id}-${round}
        input: ${count}
        into: count
output: ${count}
