name: bench-edit
description: Passes input.order through input.n tasks in sequence, each of which changes one line.
vars: {order: "${input.order}"}
do:
  - for: round
    in: range(input.n)
    do:
      - task: bench-edit
        input: ${order}
        into: order
output: ${order.edits}
