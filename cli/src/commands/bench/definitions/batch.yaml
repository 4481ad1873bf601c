name: bench-batch
description: Runs a task for each item, 200 at once, and collects the results.
do:
  - for: item
    in: input
    concurrency: 200
    do:
      - task: bench-echo
        input: ${item}
        into: echo
    collect: echo
    into: echoes
output: ${echoes}
