# Deliveries that end without a result.

- name: the first repeat is immediate, and is the same attempt
  workflow: {name: w, do: {task: t, into: r}, output: "${r}"}
  tasks: {t: [{lost: w1}, {result: done}]}
  expect: {status: completed, output: done, tasks: [t]}

- name: the second repeat comes after 0.5 to 1 s
  workflow: {name: w, do: {task: t}}
  tasks: {t: [{lost: w1}, {lost: w2}, {result: done}]}
  script: [{advance: 499ms}, {expect: {status: running}}, {advance: 501ms}]
  expect: {status: completed, tasks: [t]}

- name: ten lost deliveries are an incident after 60.5 to 121 s, and an operator's retry starts afresh
  workflow: {name: w, do: {task: t, retry: {attempts: 2}}}
  tasks:
    t: [&lost {lost: w}, *lost, *lost, *lost, *lost, *lost, *lost, *lost, *lost, *lost, *lost, {result: 1}]
  script:
    - {advance: 60s}
    - {expect: {status: running}}
    - {advance: 61s}
    - {expect: {status: incident, error: tassel.worker_lost, tasks: [t]}}
    - retry
  expect: {status: completed, tasks: [t, t]}

- name: the backoff is at most 30 s
  workflow: {name: w, do: {task: t, retry: {max_deliveries: 100}}}
  tasks: {t: *lost}
  script: [{advance: 22m}, {expect: {status: running}}, {advance: 26m}]
  expect: {status: incident, error: tassel.worker_lost}

- name: retry covers it if errors names it, with max_deliveries for each attempt
  workflow:
    name: w
    do:
      task: t
      retry: {attempts: 2, delay: 1s, max_deliveries: "${input}", errors: tassel.worker_lost}
      catch: {error: tassel.worker_lost, do: {return: "${error.data}"}}
  input: 2
  tasks: {t: [{lost: w1}, {lost: w2}, {lost: w3}, {lost: w4}]}
  script: [{advance: 1s}]
  expect: {status: completed, output: {worker: w4, delivery: 2}, tasks: [t, t]}

- name: a timeout ends the backoff
  workflow: {name: w, do: {task: t, timeout: 100ms}}
  tasks: {t: *lost}
  script: [{advance: 100ms}]
  expect: {status: failed, error: tassel.timeout}

- name: the last lost delivery ends the wait of a cancel
  workflow: {name: w, do: {task: t, retry: {max_deliveries: 1}, undo: {log: never}, on_abort: {log: abort}}}
  tasks: {t: {lost: w, after: 5s}}
  script: [cancel, {expect: {status: running}}, {advance: 5s}]
  expect: {status: cancelled, log: [abort]}

- name: max_deliveries is at least 1
  workflow: {name: w, do: {task: t, retry: {max_deliveries: 0}}}
  expect: {invalid: "`max_deliveries`: expected a whole number from 1"}

- name: max_deliveries is for tasks
  workflow: {name: w, do: {do: {task: t}, retry: {max_deliveries: 3}}}
  expect: {invalid: "`max_deliveries` applies only to the `retry` of a `task` step"}
