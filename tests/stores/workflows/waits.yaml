# One branch for each kind of wait.
name: waits
do:
  - parallel:
      - {task: echo, input: task, into: a}
      - {receive: queue, into: b}
      - {receive: keyed, key: "${instance.id}", into: c}
      - {bookmark: mark, into: d}
      - {sleep: 1h}
      - {call: echo, instance: waits-child, input: child, into: e}
      - listen:
          - {receive: never}
          - {bookmark: never}
          - {sleep: 2h, do: [{log: timer won}]}
  - {receive: early, key: published, into: f}
  - {receive: unread, into: g}
output: ${[a, b, c, d, e, f, g]}
