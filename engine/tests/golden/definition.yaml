# Every kind of step and modifier. The files beside it are what this definition must always compile to, and restore from.
name: golden
vars: {total: 0}
timeout: 30d
meanwhile: [{every: 1h, do: {log: tick}}]
on_abort: {log: aborted}
catch: [{error: declined, do: [rethrow]}]
finally: {log: ended}
do:
  - let: {note: "${input}"}
  - {task: reserve, id: reservation, into: first, undo: {log: "${note}"}}
  - if: first > 0
    then: {set: {total: "${total + first}"}}
    else: [{compensate: reservation}, {throw: declined}]
  - switch: [{when: total > 9, do: [return]}, {do: [persist]}]
  - {while: "true", do: [break]}
  - group: [{when: "false", do: {log: member}}]
  - if: total < 0
    then:
      - {call: golden, into: child}
      - {start: golden}
      - {transaction: [{sql: select 1}, {send: q, to: other}, {publish: q, key: k}]}
      - {sleep: 1s}
      - {bookmark: never}
  - for: item
    index: position
    in: [10, 20]
    concurrency: all
    do:
      task: charge
      input: ${item + position}
      into: charged
      timeout: 1h
      retry: {attempts: 2}
      undo: {log: "${charged}"}
      on_abort: {log: "${item}"}
      catch: [{do: {log: "${error.type}"}}]
      finally: {log: "${position}"}
      meanwhile: [{receive: hint, into: hint, do: {reply: "${hint}"}}]
    collect: charged
    into: charges
  - parallel:
      - listen: [{bookmark: approved, do: {log: approved}}, {sleep: 0s}]
      - initial: open
        machine:
          open: {vars: {visits: 1}, entry: {log: in}, exit: {log: out}, listen: [{sleep: 0s, do: {goto: closed}}]}
          closed: {final: true}
  - confirm
output: ${[total, charges, size(note)]}
