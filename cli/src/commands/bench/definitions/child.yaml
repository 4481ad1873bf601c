name: bench-child
description: Runs one task.
do:
  - task: bench-step
    input: ${input}
    into: next
output: ${next}
