# A cancel waits up to `cancel_timeout` for an attempt that a worker may hold.

- name: a success within the wait is undone in place of on_abort, and only the undo sees it
  workflow: &charging
    name: w
    vars: {payment: none}
    do:
      - {log: first, undo: {log: undo first}}
      - task: charge
        into: payment
        undo: {log: "refund ${payment}"}
        on_abort: {log: abort}
        finally: {log: "finally ${payment}"}
      - log: never
  tasks: {charge: {result: p1, after: 2s}}
  script: [{advance: 1s}, cancel, {expect: {status: running, log: [first]}}, {advance: 1s}]
  expect: {status: cancelled, log: [first, finally none, refund p1, undo first], tasks: [charge]}

- name: a failure within the wait runs on_abort, and starts no new attempt
  workflow: *charging
  tasks: {charge: {fail: down, after: 2s}}
  script: [cancel, {advance: 1m}]
  expect: {status: cancelled, log: &aborted [first, abort, finally none, undo first], tasks: [charge]}

- name: a typed failure within the wait does not fail the instance
  workflow: *charging
  tasks: {charge: {throw: declined, after: 2s}}
  script: [cancel, {advance: 2s}]
  expect: {status: cancelled, log: *aborted}

- name: the default wait of a task with an undo expires after five minutes
  workflow: *charging
  tasks: {charge: {result: p1, after: 1h}}
  script: [{advance: 1m}, cancel, {advance: 299s}, {expect: {status: running}}, {advance: 1s}]
  expect: {status: cancelled, log: *aborted}

- name: an attempt that no worker holds is withdrawn at once
  workflow: *charging
  script: [{advance: 1m}, cancel]
  expect: {status: cancelled, log: *aborted}

- name: a withdrawn attempt unwinds in its turn
  workflow:
    name: w
    do:
      parallel:
        - {task: a, undo: {log: never}, on_abort: {log: a}}
        - {bookmark: b, on_abort: {log: b}}
  script: [cancel]
  expect: {status: cancelled, log: [a, b]}

- name: terminate does not wait
  workflow: *charging
  tasks: {charge: {result: p1, after: 2s}}
  script: [cancel, terminate, {expect: {status: terminated}}, {advance: 1m}]
  expect: {status: terminated, log: [first]}

- name: a result that a paused instance keeps behind a cancel is undone
  workflow: *charging
  tasks: {charge: {result: p1, after: 2s}}
  script: [pause, cancel, {advance: 1h}, unpause]
  expect: {status: cancelled, log: [first, finally none, refund p1, undo first]}

- name: a lost delivery is repeated during the wait
  workflow: *charging
  tasks: {charge: [{lost: w1, after: 5s}, {lost: w2, after: 5s}, {result: p3, after: 1s}]}
  script: [cancel, {advance: 12s}]
  expect: {status: cancelled, log: [first, finally none, refund p3, undo first], tasks: [charge]}

- name: a task without an undo is not waited for
  workflow: {name: w, do: {task: t, on_abort: {log: abort}}}
  tasks: {t: {result: 1, after: 2s}}
  script: [cancel]
  expect: {status: cancelled, log: [abort]}

- name: nor is one whose undo belongs to an enclosing step
  workflow: {name: w, do: {do: {task: t}, undo: {log: never}}}
  tasks: {t: {result: 1, after: 2s}}
  script: [cancel]
  expect: {status: cancelled, log: []}

- name: a cancel_timeout of zero does not wait
  workflow: {name: w, do: {task: t, cancel_timeout: 0s, undo: {log: never}, on_abort: {log: abort}}}
  tasks: {t: {result: 1, after: 2s}}
  script: [cancel]
  expect: {status: cancelled, log: [abort]}

- name: without an undo, on_abort runs after a success within a computed cancel_timeout
  workflow: {name: w, do: {task: t, cancel_timeout: "${input}", on_abort: {log: "${now().getSeconds()}"}}}
  input: 10s
  tasks: {t: {result: 1, after: 2s}}
  script: [cancel, {advance: 1m}]
  expect: {status: cancelled, log: ["2"]}

- name: an enclosing timeout waits, and so does a cancel that comes meanwhile
  workflow:
    name: w
    do: {do: {task: t, into: r, undo: {log: "undo ${r}"}}, timeout: 1s, on_abort: {log: outer abort}}
  tasks: {t: {result: late, after: 3s}}
  script: [{advance: 2s}, cancel, {expect: {status: running, log: []}}, {advance: 1s}]
  expect: {status: cancelled, log: [outer abort, undo late]}

- name: a race waits for its loser, whose result changes no variable
  workflow:
    name: w
    do:
      - parallel:
          - {task: slow, into: loser, undo: {log: "undo ${loser}"}}
          - {task: fast, into: winner, undo: {log: never}}
        until: winner != null || loser != null
    output: ["${winner}", "${loser}", "${now().getSeconds()}"]
  tasks: {slow: {result: s, after: 5s}, fast: {result: f, after: 1s}}
  script: [{advance: 1m}]
  expect: {status: completed, output: [f, null, 5], log: [undo s]}

- name: a late success is not collected
  workflow:
    name: w
    do:
      for: n
      in: [1, 2, 3]
      concurrency: all
      do: {task: t, input: "${n}", into: r, undo: {log: "undo ${r} of ${n}"}}
      collect: r
      until: r == 20
      into: all
    output: ${all}
  tasks: {t: [{result: 10, after: 3s}, {result: 20, after: 1s}, {result: 30, after: 2s}]}
  script: [{advance: 3s}]
  expect: {status: completed, output: [20], log: [undo 10 of 1, undo 30 of 3]}

- name: a jump waits for the branch beside it
  workflow:
    name: w
    do:
      parallel:
        - {task: t, into: r, undo: {log: "undo ${r}"}}
        - do: [{sleep: 1s}, {return: jumped}]
  tasks: {t: {result: late, after: 2s}}
  script: [{advance: 1s}, {expect: {status: running}}, {advance: 1s}]
  expect: {status: completed, output: jumped, log: [undo late]}

- name: a jump from a handler keeps completed work, and undoes a late success
  workflow:
    name: w
    do:
      while: true
      do: [{log: kept, undo: {log: never}}, {task: t, into: r, undo: {log: "undo ${r}"}}]
      meanwhile: {sleep: 1s, do: break}
  tasks: {t: {result: late, after: 2s}}
  script: [{advance: 2s}]
  expect: {status: completed, log: [kept, undo late]}

- name: a task with an answer is held from the start
  workflow: {name: w, do: {parallel: [{task: t, undo: {log: undo}}, {throw: boom}]}}
  tasks: {t: {result: 1, after: 1s}}
  script: [{advance: 1s}]
  expect: {status: failed, error: boom, log: [undo]}

- name: its own timeout does not wait if a retry follows
  workflow: &timing_out
    name: w
    do:
      task: t
      into: r
      timeout: 2s
      retry: {attempts: 2, delay: 1s}
      undo: {log: "undo ${r} at ${now().getSeconds()}"}
      on_abort: {log: abort}
      catch: {do: {log: "${error.type} ${r}"}}
    output: ${r}
  tasks: {t: [{result: first, after: 10s}, {result: second, after: 1s}]}
  script: [{advance: 4s}]
  expect: {status: completed, output: second, log: [], tasks: [t, t]}

- name: its last timeout waits, undoes a success, and is then raised
  workflow: *timing_out
  tasks: {t: [{result: first, after: 10s}, {result: second, after: 10s}]}
  script: [{advance: 12s}, {expect: {log: []}}, {advance: 1s}]
  expect: {status: completed, log: [undo second at 13, tassel.timeout null], tasks: [t, t]}

- name: its last timeout is raised after a failure too
  workflow: *timing_out
  tasks: {t: {throw: declined, after: 10s}}
  script: [{advance: 13s}]
  expect: {status: completed, log: [abort, tassel.timeout null]}

- name: a timeout that the default retry does not cover waits
  workflow: {name: w, do: {task: t, timeout: 1s, undo: {log: undo}}}
  tasks: {t: {result: 1, after: 2s}}
  script: [{advance: 2s}]
  expect: {status: failed, error: tassel.timeout, log: [undo], tasks: [t]}

- name: an enclosing retry gives a new idempotency key, so the timeout waits
  workflow: {name: w, do: {do: {task: t, timeout: 1s, into: r, undo: {log: "undo ${r}"}}, retry: {delay: 1s}}}
  tasks: {t: [{result: first, after: 5s}, {result: second}]}
  script: [{advance: 5s}, {expect: {log: [undo first], tasks: [t]}}, {advance: 1s}]
  expect: {status: completed, tasks: [t, t]}

- name: its own retry of a handler's fault does not wait
  workflow:
    name: w
    do:
      task: t
      undo: {log: never}
      meanwhile: {receive: restart, do: {throw: restart}}
      retry: {errors: restart, delay: 1s}
  tasks: {t: [{result: first, after: 1m}, {result: second}]}
  script: [{send: restart}, {advance: 1s}]
  expect: {status: completed, log: [], tasks: [t, t]}

- name: a rejected statement leaves the task that its success would have cancelled
  workflow:
    name: w
    do:
      - parallel:
          - {task: t, undo: {log: never}, on_abort: {log: abort}}
          - do: [{sql: select * from missing}, {return: won}]
            catch: {do: {log: rejected}}
  script: [{expect: {status: running, log: [rejected]}}, cancel]
  expect: {status: cancelled, log: [rejected, abort]}

- name: cancel_timeout is a duration
  workflow: {name: w, do: {task: t, cancel_timeout: 5}}
  expect: {invalid: "`cancel_timeout`: expected a duration"}

- name: cancel_timeout is for tasks
  workflow: {name: w, do: {call: w, cancel_timeout: 5s}}
  expect: {invalid: "unknown key `cancel_timeout`"}
