# Scopes, loops, events and state machines, past their simplest use.

- name: the instance knows itself, and has no input by default
  workflow: {name: w, do: {log: "${instance} ${input}"}}
  expect: {log: ['{"id":"test","version":1,"workflow":"w"} null']}

- name: times leave the instance as text
  workflow: {name: w, vars: {d: "${duration('1h30m')}"}, do: [], output: ["${d}", "${now()}"]}
  expect: {output: [5400s, "2030-01-01T00:00:00Z"]}

- name: output is evaluated after finally, which sees the top-level list
  workflow:
    name: w
    do: [{let: {n: 1}}]
    finally: [{set: {n: "${n + 1}"}}]
    output: ${n}
  expect: {output: 2}

- name: a bare return keeps the output
  workflow: {name: w, do: [return, {log: never}], output: 1}
  expect: {status: completed, output: 1, log: []}

- name: returning null replaces the output
  workflow: {name: w, do: [{return: null}], output: 1}
  expect: {status: completed, output: null}

- name: into is null until written, and its own modifiers see it
  workflow:
    name: w
    do:
      - {task: t, into: r, catch: [{do: {log: "caught ${r}"}}], finally: {log: "finally ${r}"}}
      - {task: t, into: r, finally: {log: "finally ${r}"}}
  tasks: {t: [{throw: boom}, {result: 1}]}
  expect: {log: [caught null, finally null, finally 1]}

- name: into on a branch assigns a visible variable
  workflow: {name: w, vars: {v: 0}, do: {listen: [{receive: q, into: v}]}, output: "${v}"}
  script: [{send: q, data: 5}]
  expect: {output: 5}

- name: a nested catch hides error, and rethrow means its own
  workflow:
    name: w
    do:
      - throw: outer
        catch:
          - do:
              - {throw: inner, catch: [{do: {log: "${error}"}}]}
              - log: ${error.type}
              - rethrow
  expect: {status: failed, error: outer, log: ['{"data":null,"message":"","type":"inner"}', outer]}

- name: until on parallel sees what the branches declare
  workflow:
    name: w
    do:
      - parallel: [{receive: a, into: x}, {receive: b, into: y}, {receive: c}]
        until: x != null && y != null
    output: ${x + y}
  script: [{send: b, data: 1}, {expect: {status: running}}, {send: a, data: 2}]
  expect: {status: completed, output: 3}

- name: an until that holds starts nothing more
  workflow:
    name: w
    do:
      - {parallel: [{log: a}, {log: b, on_abort: {log: never}}], until: true}
      - {for: i, in: [1, 2, 3, 4], concurrency: all, do: {log: "${i}"}, collect: i, until: i == 2, into: got}
    output: ${got}
  expect: {log: [a, "1", "2"], output: [1, 2]}

- name: break completes the loop with the rounds that completed
  workflow:
    name: w
    do:
      - for: i
        in: [1, 2, 3]
        concurrency: all
        do:
          - {log: "hold ${i}", undo: {log: "release ${i}"}}
          - {if: i == 2, then: {bookmark: never}}
          - {if: i == 3, then: break}
        collect: i
        into: got
        on_abort: {log: never}
      - log: ${got}
      - throw: boom
  expect: {log: [hold 1, hold 2, hold 3, release 2, "[1]", release 3, release 1]}

- name: concurrency may be computed
  workflow: {name: w, do: {for: i, in: [1, 2, 3], concurrency: "${input}", do: {task: t}}}
  input: 2
  expect: {tasks: [t, t]}

- name: what is no list or no boolean is an incident
  workflow:
    name: w
    do:
      parallel:
        - {for: i, in: input, do: [], catch: [{error: tassel.expression, do: {log: for}}]}
        - {if: input, then: [], catch: [{error: tassel.expression, do: {log: if}}]}
        - {sleep: "${input}"}
  input: 5
  expect: {status: incident, error: tassel.expression, log: [for, if]}

- name: members of a group start in the order they were chosen
  workflow:
    name: w
    vars: {a: 0, b: 0}
    do:
      group:
        - {when: a < 3, do: [{log: a}, {set: {a: "${a + 1}"}}]}
        - {when: b < 1, do: [{log: b}, {set: {b: "${b + 1}"}}]}
        - {when: a == 1, do: {log: c}}
  expect: {status: completed, log: [a, b, a, c, a]}

- name: a group tests until first, and cancels what runs once it holds
  workflow:
    name: w
    vars: {done: false}
    do:
      - {group: [{do: {log: never}}], until: true}
      - group:
          - do: {bookmark: k, on_abort: {log: cancelled}}
          - do: {set: {done: true}}
          - do: {log: never}
        until: done
  expect: {status: completed, log: [cancelled]}

- name: a sleep that is due does not let another branch in
  workflow: {name: w, do: {parallel: [{do: [{sleep: 0s}, {sleep: "2020-01-01T00:00:00Z"}, {log: a}]}, {log: b}]}}
  expect: {log: [a, b]}

- name: timers of one instant fire in the order they were set
  workflow:
    name: w
    do:
      parallel:
        - do: [{sleep: 1s}, {sleep: 1s}, {log: set last}]
        - do: [{sleep: 2s}, {log: set first}]
  script: [{advance: 2s}]
  expect: {log: [set first, set last]}

- name: a queued message beats a timer that is due when set
  workflow:
    name: w
    do:
      - bookmark: gate
      - for: i
        in: [1, 2]
        do: {listen: [{sleep: 0s, do: {log: empty}}, {receive: q, do: {log: message}}]}
  script: [{send: q}, {resume: gate}]
  expect: {log: [message, empty]}

- name: the step that has waited longest takes the message
  workflow:
    name: w
    do:
      parallel:
        - do: [{sleep: 1s}, {receive: q}, {log: late}]
        - do: [{receive: q}, {log: early}]
  script: [{advance: 1s}, {send: q}]
  expect: {log: [early]}

- name: a second live bookmark of one name faults
  workflow: {name: w, do: {parallel: [{bookmark: k}, {bookmark: k}]}}
  script: [{expect: {status: incident, error: tassel.bookmark}}, {resume: k}, retry, {resume: k}]
  expect: {status: completed}

- name: only the first reply counts, and it answers the nearest receive
  workflow:
    name: w
    do:
      - receive: a
      - do: [{receive: b}, {reply: to b}, {reply: again}]
      - {if: true, then: {reply: to a}}
  script: [{send: a}, {send: b}]
  expect: {replies: [to b, to a]}

- name: handlers take what is waiting before their step starts
  workflow:
    name: w
    do:
      - bookmark: gate
      - log: step
        meanwhile:
          - {receive: a, into: v, do: {log: "a${v}"}}
          - {receive: b, into: v, do: {log: "b${v}"}}
  script: [{send: b, data: 1}, {send: a, data: 2}, {send: a, data: 3}, {resume: gate}]
  expect: {status: completed, log: [a2, a3, b1, step]}

- name: a handler may break a loop that has not started
  workflow:
    name: w
    do:
      - bookmark: gate
      - {for: i, in: [1], do: {log: never}, collect: i, into: got, meanwhile: [{receive: stop, do: break}]}
    output: ${got}
  script: [{send: stop}, {resume: gate}]
  expect: {status: completed, log: [], output: []}

- name: a handler's bookmark is gone while it runs, and every counts from its end
  workflow:
    name: w
    do: {receive: never}
    meanwhile:
      - {bookmark: k, do: {sleep: 1s}}
      - {every: 2s, do: [{log: "${now().getSeconds()}"}, {sleep: 1s}]}
  script: [{resume: k}, {resume: k, refused: true}, {advance: 1s}, {resume: k}, {advance: 7s}]
  expect: {log: ["2", "5", "8"]}

- name: a machine takes afterwards, in time order, what came during a handler
  workflow:
    name: w
    do:
      initial: s
      machine:
        s:
          listen:
            - {receive: b, do: {log: b}}
            - {receive: a, do: {log: a}}
            - {sleep: 2s, do: {log: timer}}
            - {bookmark: slow, do: {sleep: 5s}}
  script:
    - resume: slow
    - {resume: slow, refused: true}
    - advance: 1s
    - send: a
    - advance: 1s
    - send: b
    - advance: 3s
    - resume: slow
  expect: {log: [a, timer, b]}

- name: a message waits for a later state, and an inner bookmark hides an outer one
  workflow:
    name: w
    do:
      initial: outer
      machine:
        outer:
          listen: [{bookmark: k, do: {log: outer}}]
          initial: one
          machine:
            one: {listen: [{bookmark: k, do: {goto: two}}]}
            two: {listen: [{receive: q, do: {log: kept}}]}
  script: [{send: q}, {resume: k}, {resume: k}]
  expect: {log: [kept, outer]}

- name: goto skips initial on its way, and enters its target anew
  workflow:
    name: w
    do:
      initial: start
      machine:
        start: {entry: {goto: b}, exit: {log: exit start}}
        outer:
          vars: {visits: 0}
          entry: [{let: {word: hello}}, {log: enter outer}]
          exit: {log: "exit outer ${visits}"}
          listen: [{receive: again, do: {goto: outer}}]
          initial: a
          machine:
            a: {entry: {log: "a ${visits}"}}
            b: {entry: [{set: {visits: 1}}, {log: "b ${word}"}], exit: {log: exit b}}
  script: [{send: again}]
  expect: {log: [exit start, enter outer, b hello, exit b, exit outer 1, enter outer, a 0]}

- name: timers are set when entry ends, and go on through a handler without goto
  workflow:
    name: w
    do:
      initial: s
      machine:
        s:
          entry: {sleep: 2s}
          listen: [{receive: q}, {sleep: 3s, do: {log: "${now().getSeconds()}"}}]
  script: [{advance: 4s}, {send: q}, {advance: 1m}]
  expect: {status: running, log: ["5"]}

- name: a state whose only timer has fired is stuck
  workflow: {name: w, do: {initial: s, machine: {s: {listen: [{sleep: 1s}], exit: {log: never}}}}}
  script: [{expect: {status: running}}, {advance: 1s}]
  expect: {status: incident, error: tassel.stuck, log: []}

- name: a handler of the machine's meanwhile may goto, again and again
  workflow:
    name: w
    do:
      initial: a
      machine:
        a:
          entry: [{log: enter, undo: {log: never}}, {bookmark: k, on_abort: {log: interrupted}}]
          exit: {log: exit}
      meanwhile: [{receive: reset, do: {goto: a}}]
  script: [{send: reset}, {send: reset}]
  expect: {status: running, log: [enter, interrupted, exit, enter, interrupted, exit, enter]}

- name: a goto from one handler cancels the others, which then take their events again
  workflow:
    name: w
    do:
      initial: a
      machine: {a: {listen: [{receive: never}]}}
      meanwhile:
        - {receive: slow, do: [{log: slow}, {bookmark: k, on_abort: {log: cancelled}}]}
        - {receive: reset, do: {goto: a}}
  script: [{send: slow}, {send: slow}, {send: reset}]
  expect: {status: running, log: [slow, cancelled, slow]}

- name: leaving a machine by break runs no exit
  workflow:
    name: w
    do:
      while: true
      do: {initial: s, machine: {s: {entry: break, exit: {log: never}}}}
  expect: {status: completed, log: []}

- name: a 64-bit integer that is written with a point keeps its digits
  workflow: {name: w, do: [], output: ["${input}", -9007199254740995.0]}
  input: 9007199254740993.0
  expect: {output: [9007199254740993, -9007199254740995]}

- name: of two published messages that wait for one listen, the older is offered first
  workflow:
    name: w
    do:
      - receive: go
      - listen:
          - {receive: paid, key: a, do: {log: a}}
          - {receive: paid, key: b, do: {log: b}}
  script: [{publish: paid, key: b}, {publish: paid, key: a}, {send: go}]
  expect: {status: completed, log: [b]}
