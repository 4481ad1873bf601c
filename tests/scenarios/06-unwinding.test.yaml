# The order of cancelling, jumping, retrying, incidents, compensation and rollback.

- name: modifiers wrap in their order
  workflow:
    name: w
    do:
      - do: [{log: try, undo: {log: undo}}, {bookmark: k, on_abort: {log: inner abort}}]
        timeout: 1s
        retry: {attempts: 2, delay: 1s}
        undo: {log: never}
        on_abort: {log: abort}
        catch: [{error: [other, tassel.timeout], do: {log: caught}}]
        finally: {log: finally}
      - throw: boom
  script: [{advance: 3s}]
  expect: {status: failed, log: [try, inner abort, undo, try, inner abort, undo, abort, caught, finally]}

- name: delays grow up to max_delay
  workflow:
    name: w
    do:
      do: [{log: "${now().getSeconds()}"}, {throw: busy}]
      retry: {errors: busy, attempts: 5, delay: 2s, backoff: 3, max_delay: 10s}
  script: [{advance: 1m}]
  expect: {status: failed, error: busy, log: ["0", "2", "8", "18", "28"]}

- name: a task's default retry leaves a timeout alone
  workflow: {name: w, do: {task: t, timeout: 1s}}
  script: [{advance: 1m}]
  expect: {status: failed, error: tassel.timeout, tasks: [t]}

- name: cancelled branches all unwind, and then their records run as one sequence
  workflow:
    name: w
    do:
      parallel:
        - do: [{log: a1, undo: {log: undo a1}}, {sleep: 1s}, {log: a2, undo: {log: undo a2}}, {bookmark: a}]
          finally: [{sleep: 1s}, {log: finally a}]
        - do: [{log: b, undo: {log: undo b}}, {bookmark: b}]
          finally: {log: finally b}
        - sleep: 2s
      until: true
  script: [{advance: 3s}]
  expect: {status: completed, log: [a1, b, a2, finally b, finally a, undo a2, undo b, undo a1]}

- name: a running finally is not interrupted, and the step that it follows is undone
  workflow:
    name: w
    do: {log: a, undo: {log: undo}, on_abort: {log: never}, finally: [{sleep: 1s}, {log: finally}]}
  script: [cancel, {expect: {status: running}}, {advance: 1s}]
  expect: {status: cancelled, log: [a, finally, undo]}

- name: a running compensation goes on to its end, and the catch then never starts
  workflow:
    name: w
    do:
      do: [{log: a, undo: {log: undo a}}, {log: b, undo: [{sleep: 1s}, {log: undo b}]}, {throw: boom}]
      catch: [{do: {log: never}}]
      finally: {log: finally}
  script: [cancel, {advance: 1s}]
  expect: {status: cancelled, log: [a, b, undo b, undo a, finally]}

- name: a catch handler can be cancelled
  workflow: {name: w, do: {throw: boom, catch: [{do: {bookmark: k, on_abort: {log: abort}}}]}}
  script: [cancel]
  expect: {status: cancelled, log: [abort]}

- name: a failure that came first is not changed by a cancel
  workflow: {name: w, do: {throw: boom}, on_abort: {sleep: 1s}}
  script: [cancel, {advance: 1s}]
  expect: {status: failed, error: boom}

- name: a jump undoes the branches beside it before it runs a finally
  workflow:
    name: w
    do:
      parallel:
        - do: [{log: kept, undo: {log: never}}, {sleep: 1s}, return]
          undo: {log: never}
          finally: {log: finally}
        - do: [{log: beside, undo: {log: undone}}, {bookmark: k, on_abort: {log: abort}}]
  script: [{advance: 1s}]
  expect: {status: completed, log: [kept, beside, abort, undone, finally]}

- name: a return from a handler cancels the work, but keeps its records and skips its on_abort
  workflow:
    name: w
    do: [{log: a, undo: {log: never}}, {bookmark: k, on_abort: {log: inner abort}}]
    meanwhile: [{receive: stop, do: {return: stopped}}]
    on_abort: {log: never}
    finally: {log: finally}
  script: [{send: stop}]
  expect: {status: completed, output: stopped, log: [a, inner abort, finally]}

- name: a cancel overtakes a return that is still running a finally
  workflow: {name: w, do: [{log: a, undo: {log: undo}}, {return: 1, finally: {sleep: 1s}}]}
  script: [cancel, {advance: 1s}]
  expect: {status: cancelled, log: [a, undo]}

- name: a fault cancels the handlers of its step
  workflow:
    name: w
    do:
      do: [{sleep: 1s}, {throw: boom}]
      meanwhile: [{receive: q, do: [{log: a, undo: {log: undo}}, {bookmark: k}]}]
      catch: [{do: {log: caught}}]
  script: [{send: q}, {advance: 1s}]
  expect: {status: completed, log: [a, undo, caught]}

- name: rethrow fails the instance whatever the type
  workflow: {name: w, do: {log: "${input.missing}", catch: [{do: rethrow}]}}
  expect: {status: failed, error: tassel.expression}

- name: unhandled fail turns an incident into a failure, but not one of a cleanup
  workflow: {name: w, unhandled: fail, do: {log: "${input.missing}"}, finally: {throw: again}}
  script: [{expect: {status: incident, error: again}}, cancel, {expect: {status: incident}}, skip]
  expect: {status: failed, error: tassel.expression}

- name: no catch outside a cleanup sees its fault
  workflow: {name: w, do: {log: a, finally: {throw: boom}}, catch: [{do: {log: never}}]}
  expect: {status: incident, error: boom, log: [a]}

- name: an enclosing timeout goes on during an incident, and closes it
  workflow: {name: w, do: {do: {log: "${input.missing}"}, timeout: 1s, catch: [{error: tassel.timeout}]}}
  script: [{expect: {status: incident}}, {advance: 1s}]
  expect: {status: completed}

- name: a step's own timeout stops at its incident, and starts again with the retry
  workflow: {name: w, do: {task: t, timeout: 5s, retry: {attempts: 1}}}
  tasks: {t: [{fail: down}, {result: late, after: 1m}]}
  script: [{advance: 1h}, {expect: {status: incident, error: tassel.task}}, retry, {advance: 5s}]
  expect: {status: failed, error: tassel.timeout}

- name: a retry repeats only the failed expression
  workflow:
    name: w
    vars: {d: 0}
    meanwhile: [{receive: mend, into: d}]
    do: {for: i, in: [6], do: {log: round}, collect: i / d, into: all}
    output: ${all}
  script: [{expect: {status: incident}}, {send: mend, data: 2}, retry]
  expect: {status: completed, log: [round], output: [3]}

- name: a retry gives fresh attempts
  workflow: {name: w, do: {task: t, retry: {attempts: 2}}}
  tasks: {t: [{fail: down}]}
  script: [{advance: 1m}, retry, {expect: {status: running}}, {advance: 1s}]
  expect: {status: incident, tasks: [t, t, t, t]}

- name: a skip undoes what still runs, records nothing, and runs finally alone
  workflow:
    name: w
    do:
      - parallel:
          - do: [{log: a, undo: {log: undo a}}, {bookmark: k, on_abort: {log: inner abort}}]
          - {log: b, undo: {log: undo b}}
        until: input.missing
        undo: {log: never}
        on_abort: {log: never}
        finally: {log: finally}
      - throw: boom
  script: [{expect: {status: incident, log: [a, b]}}, skip]
  expect: {status: failed, log: [a, b, inner abort, undo a, finally, undo b]}

- name: a skip gives into null
  workflow: {name: w, vars: {r: 1}, do: {task: t, input: "${input.missing}", into: r}, output: ["${r}"]}
  script: [skip]
  expect: {status: completed, output: [null]}

- name: compensate covers its own list, and looks through if
  workflow:
    name: w
    do:
      - {log: outer, undo: {log: undo outer}}
      - do:
          - {log: a, undo: {log: undo a}}
          - {if: true, then: [{log: b, undo: {log: undo b}}, compensate]}
      - do: [{log: c, undo: {log: never}}, confirm]
      - throw: boom
  expect: {log: [outer, a, b, undo b, undo a, c, undo outer]}

- name: in on_abort, compensate and confirm cover the abandoned step
  workflow:
    name: w
    do:
      parallel:
        - {do: [{log: a, undo: {log: undo a}}, {bookmark: a}], on_abort: [compensate, {log: after}]}
        - {do: [{log: b, undo: {log: never}}, {bookmark: b}], on_abort: confirm}
  script: [cancel]
  expect: {status: cancelled, log: [a, b, undo a, after]}

- name: with an id, compensate stays within this run of the list that holds both
  workflow:
    name: w
    do:
      - for: i
        in: [1, 2]
        do:
          - {id: book, do: [{log: "a${i}", undo: {log: "undo a${i}"}}, {log: "b${i}", undo: {log: "undo b${i}"}}]}
          - {log: "c${i}", undo: {log: "undo c${i}"}}
          - {if: i == 2, then: {do: {compensate: book}}}
      - compensate: book
  expect: {status: completed, log: [a1, b1, c1, a2, b2, c2, undo b2, undo a2, undo b1, undo a1]}

- name: records made in a cleanup are dropped
  workflow:
    name: w
    do:
      - {log: a, undo: {log: undo a, undo: {log: never}}, finally: {log: f, undo: {log: never}}}
      - throw: boom
  expect: {log: [a, f, undo a]}

- name: a transaction sends, publishes, starts and replies when it commits
  uses: [{name: child, do: {send: q, to: test, data: from child}}]
  workflow:
    name: w
    do:
      - receive: go
      - transaction:
          - {send: q, to: test, data: sent}
          - {publish: p, key: 1, data: published}
          - {start: child, instance: kid, into: kid}
          - reply: ${kid}
          - sql: select 1
      - {receive: p, key: "1", into: a}
      - {for: i, in: [1, 2], do: {receive: q, into: v}, collect: v, into: b}
    output: ["${a}", "${b}"]
  script: [{send: go}]
  expect: {replies: [kid], output: [published, [sent, from child]]}

- name: a transaction raises the fault itself, keeps its log, and is retried whole
  workflow:
    name: w
    vars: {n: 0, d: 0}
    meanwhile: [{receive: mend, into: d}]
    do: {transaction: [{set: {n: "${n + 1}"}}, {log: "n=${n}"}, {log: "${1 / d}"}]}
  script: [{expect: {status: incident, error: tassel.expression}}, {send: mend, data: 1}, retry]
  expect: {status: completed, log: [n=1, n=1, "1"]}

- name: no other branch runs until a batch has committed
  schema: ["create table t (id integer primary key)", "insert into t values (1)"]
  workflow:
    name: w
    vars: {v: 0}
    do:
      parallel:
        - {transaction: [{set: {v: 1}}, {sql: insert into t values (1)}], catch: [{do: {log: rejected}}]}
        - log: v=${v}
  expect: {log: [rejected, v=0]}

- name: a fault of a cleanup inside a transaction rolls it back
  workflow:
    name: w
    vars: {v: 0}
    do:
      transaction: {set: {v: 1}, finally: {throw: boom}}
      catch: [{do: {log: "${error.type} ${v}"}}]
  expect: {status: completed, log: [boom 0]}

- name: what keeps a child from running is tassel.child
  uses: [{name: child, input_schema: {type: integer}, do: {receive: never}}]
  workflow:
    name: w
    do:
      - {start: child, input: 1, instance: taken}
      - {start: child, input: 2, instance: taken, into: same}
      - log: ${same}
      - {call: missing, catch: &note [{do: {log: "${error.type}"}}]}
      - {start: child, input: text, catch: *note}
      - {call: child, input: 1, instance: taken, catch: *note}
  expect: {status: completed, log: [taken, tassel.child, tassel.child, tassel.child]}
