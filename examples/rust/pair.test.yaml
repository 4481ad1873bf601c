- name: while the second child waits, the first runs
  workflow:
    name: w
    do:
      - use: pair
        steps:
          - log: first
          - do: [{log: second}, {sleep: 1d}, {log: second again}]
      - log: both have ended
  script: [{advance: 1d}]
  expect: {status: completed, log: [second, first, second again, both have ended]}

- name: cancelling unwinds both children
  workflow:
    name: w
    do:
      - use: pair
        steps:
          - {receive: a, on_abort: [{log: first}]}
          - {receive: b, on_abort: [{log: second}]}
  script: [cancel]
  expect: {status: cancelled, log: [second, first]}
