name: incident
do:
  - parallel:
      - {task: echo, input: "${input.missing}", into: a}
      - {task: flaky, retry: {attempts: 1}, input: repaired, into: b}
output: ${[a, b]}
