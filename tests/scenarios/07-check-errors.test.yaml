# Definitions that the check refuses.

- name: a workflow needs a name
  workflow: {do: []}
  expect: {invalid: "needs `name`"}

- name: a workflow needs steps
  workflow: {name: w}
  expect: {invalid: "needs `do`"}

- name: an unknown top-level key
  workflow: {name: w, do: [], outptu: 1}
  expect: {invalid: "did you mean `output`"}

- name: retry is not for the workflow
  workflow: {name: w, do: [], retry: {}}
  expect: {invalid: "`retry`"}

- name: unhandled has two values
  workflow: {name: w, do: [], unhandled: crash}
  expect: {invalid: "`unhandled`"}

- name: a broken input schema
  workflow: {name: w, do: [], input_schema: {type: nothing}}
  expect: {invalid: "`input_schema`"}

- name: retention needs a unit
  workflow: {name: w, do: [], retention: 30}
  expect: {invalid: "`retention`"}

- name: an unknown field
  workflow: {name: w, do: {task: t, inptu: 1}}
  expect: {invalid: "did you mean `input`"}

- name: an unknown modifier beside do
  workflow: {name: w, do: {do: [], retyr: {}}}
  expect: {invalid: "did you mean `retry`"}

- name: a misspelt kind beside do
  workflow: {name: w, do: {whlie: true, do: []}}
  expect: {invalid: "did you mean `while`"}

- name: an unknown key of retry
  workflow: {name: w, do: {task: t, retry: {atempts: 1}}}
  expect: {invalid: "did you mean `attempts`"}

- name: an unknown key of a state
  workflow: {name: w, do: {initial: s, machine: {s: {entyr: []}}}}
  expect: {invalid: "did you mean `entry`"}

- name: a step has one kind
  workflow: {name: w, do: {log: a, task: t}}
  expect: {invalid: "two kinds"}

- name: a step has a kind
  workflow: {name: w, do: {id: a}}
  expect: {invalid: "needs a kind"}

- name: a receive alone has no do
  workflow: {name: w, do: {receive: q, do: []}}
  expect: {invalid: "`do`"}

- name: if needs then
  workflow: {name: w, do: {if: true}}
  expect: {invalid: "needs `then`"}

- name: for needs in
  workflow: {name: w, do: {for: i, do: []}}
  expect: {invalid: "needs `in`"}

- name: the into of for needs collect
  workflow: {name: w, do: {for: i, in: [], do: [], into: all}}
  expect: {invalid: "`collect`"}

- name: concurrency is from 1
  workflow: {name: w, do: {for: i, in: [], do: [], concurrency: 0}}
  expect: {invalid: "`concurrency`"}

- name: send needs to
  workflow: {name: w, do: {send: q}}
  expect: {invalid: "needs `to`"}

- name: publish needs key
  workflow: {name: w, do: {publish: q}}
  expect: {invalid: "needs `key`"}

- name: only the last case omits when
  workflow: {name: w, do: {switch: [{do: []}, {when: true, do: []}]}}
  expect: {invalid: "`when`"}

- name: a condition is a boolean
  workflow: {name: w, do: {if: 1, then: []}}
  expect: {invalid: "boolean"}

- name: a duration needs a unit
  workflow: {name: w, do: {sleep: 5}}
  expect: {invalid: "duration"}

- name: a timeout needs a unit
  workflow: {name: w, do: {log: a, timeout: 5}}
  expect: {invalid: "`timeout`"}

- name: every is above zero
  workflow: {name: w, do: {log: a, meanwhile: [{every: 0s}]}}
  expect: {invalid: "above zero"}

- name: every is not for listen
  workflow: {name: w, do: {listen: [{every: 1s}]}}
  expect: {invalid: "`every`"}

- name: every is no step
  workflow: {name: w, do: {every: 1s}}
  expect: {invalid: "`every`"}

- name: a branch is an event
  workflow: {name: w, do: {listen: [{task: t}]}}
  expect: {invalid: "`task`"}

- name: listen needs a branch
  workflow: {name: w, do: {listen: []}}
  expect: {invalid: "`listen`"}

- name: set needs a declared name
  workflow: {name: w, do: {set: {nope: 1}}}
  expect: {invalid: "`nope`"}

- name: input is read-only
  workflow: {name: w, do: {set: {input: 1}}}
  expect: {invalid: "read-only"}

- name: into cannot write instance
  workflow: {name: w, do: {task: t, into: instance}}
  expect: {invalid: "read-only"}

- name: a visible name is not declared again
  workflow: {name: w, do: [{let: {twice: 1}}, {do: {let: {twice: 2}}}]}
  expect: {invalid: "`twice`"}

- name: nor by a loop
  workflow: {name: w, do: [{let: {item: 1}}, {for: item, in: [], do: []}]}
  expect: {invalid: "`item`"}

- name: a variable has a plain name
  workflow: {name: w, do: {let: {my-name: 1}}}
  expect: {invalid: "`my-name`"}

- name: entries of let do not read each other
  workflow: {name: w, do: {let: {first: 1, second: "${first}"}}}
  expect: {invalid: "`let`"}

- name: nor do those of set
  workflow: {name: w, do: [{let: {a: 1, b: 2}}, {set: {a: 3, b: "${a}"}}]}
  expect: {invalid: "same `set`"}

- name: a modifier does not see inside its step
  workflow: {name: w, do: {do: {let: {inner: 1}}, finally: {log: "${inner}"}}}
  expect: {invalid: "inner"}

- name: what a branch receives stays in its do
  workflow: {name: w, do: [{listen: [{receive: q, into: got}]}, {log: "${got}"}]}
  expect: {invalid: "got"}

- name: a state does not see another's variables
  workflow: {name: w, do: {initial: a, machine: {a: {vars: {own: 1}}, b: {entry: {log: "${own}"}}}}}
  expect: {invalid: "own"}

- name: a forgotten ${} in to
  workflow: {name: w, do: [{let: {peer: a}}, {send: q, to: peer}]}
  expect: {invalid: "${peer}"}

- name: concurrent rounds share no into of a branch
  workflow: {name: w, do: [{let: {got: 1}}, {for: i, in: [], concurrency: all, do: {listen: [{receive: q, into: got}]}}]}
  expect: {invalid: "`concurrency`"}

- name: an undo writes no outer into
  workflow: {name: w, do: {task: t, into: got, undo: {task: u, into: got}}}
  expect: {invalid: "`undo`"}

- name: ids are unique
  workflow: {name: w, do: [{id: same, log: a}, {id: same, log: b}]}
  expect: {invalid: "`same`"}

- name: an id is not computed
  workflow: {name: w, do: {id: "${input}", log: a}}
  expect: {invalid: "`id`"}

- name: compensate names a step
  workflow: {name: w, do: [{id: book, log: a}, {compensate: boook}]}
  expect: {invalid: "did you mean `book`"}

- name: a fault's type is not computed
  workflow: {name: w, do: {throw: "${input}"}}
  expect: {invalid: "`throw`"}

- name: the engine's types are not thrown
  workflow: {name: w, do: {throw: tassel.task}}
  expect: {invalid: "`tassel.`"}

- name: a misspelt type of the engine's
  workflow: {name: w, do: {log: a, catch: [{error: tassel.timeuot}]}}
  expect: {invalid: "did you mean `tassel.timeout`"}

- name: rethrow needs a catch
  workflow: {name: w, do: rethrow}
  expect: {invalid: "`catch`"}

- name: reply needs a receive
  workflow: {name: w, do: [{do: {receive: q}}, {reply: 1}]}
  expect: {invalid: "`receive`"}

- name: break needs a loop
  workflow: {name: w, do: break}
  expect: {invalid: "`break`"}

- name: a loop's catch is outside it
  workflow: {name: w, do: {while: true, do: [], catch: [{do: break}]}}
  expect: {invalid: "`break`"}

- name: goto names a state
  workflow: {name: w, do: {initial: open, machine: {open: {entry: {goto: opne}}}}}
  expect: {invalid: "did you mean `open`"}

- name: a machine needs initial
  workflow: {name: w, do: {machine: {s: {}}}}
  expect: {invalid: "`initial`"}

- name: so does an inner one
  workflow: {name: w, do: {initial: s, machine: {s: {machine: {t: {}}}}}}
  expect: {invalid: "`initial`"}

- name: initial is one of its own states
  workflow: {name: w, do: {initial: s, machine: {s: {initial: u, machine: {t: {}}}, u: {}}}}
  expect: {invalid: "no state `u`"}

- name: state names are unique across levels
  workflow: {name: w, do: {initial: s, machine: {s: {initial: s, machine: {s: {}}}}}}
  expect: {invalid: "twice"}

- name: final is for top-level states
  workflow: {name: w, do: {initial: s, machine: {s: {initial: t, machine: {t: {final: true}}}}}}
  expect: {invalid: "`final`"}

- name: no jump leaves on_abort
  workflow: {name: w, do: {log: a, on_abort: return}}
  expect: {invalid: "may not leave `on_abort`"}

- name: no jump leaves finally
  workflow: {name: w, do: {while: true, do: {log: a, finally: break}}}
  expect: {invalid: "may not leave `finally`"}

- name: no jump leaves undo
  workflow: {name: w, do: {log: a, undo: {return: 1}}}
  expect: {invalid: "may not leave `undo`"}

- name: no jump leaves exit
  workflow: {name: w, do: {initial: s, machine: {s: {exit: {goto: s}}}}}
  expect: {invalid: "may not leave `exit`"}

- name: no jump leaves a transaction
  workflow: {name: w, do: {transaction: return}}
  expect: {invalid: "may not leave `transaction`"}

- name: a transaction holds no task
  workflow: {name: w, do: {transaction: {task: t}}}
  expect: {invalid: "`task` waits"}

- name: a transaction holds no bookmark
  workflow: {name: w, do: {transaction: {bookmark: k}}}
  expect: {invalid: "`bookmark` waits"}

- name: a transaction holds no sleep
  workflow: {name: w, do: {transaction: {sleep: 1s}}}
  expect: {invalid: "`sleep` waits"}

- name: a transaction holds no listen
  workflow: {name: w, do: {transaction: {listen: [{receive: q}]}}}
  expect: {invalid: "`listen` waits"}

- name: a transaction holds no call
  workflow: {name: w, do: {transaction: {call: w}}}
  expect: {invalid: "`call` waits"}

- name: a transaction holds no transaction
  workflow: {name: w, do: {transaction: {transaction: []}}}
  expect: {invalid: "`transaction` is not allowed inside a `transaction`"}

- name: a transaction holds no persist
  workflow: {name: w, do: {transaction: persist}}
  expect: {invalid: "`persist` is not allowed inside a `transaction`"}

- name: a transaction holds no machine
  workflow: {name: w, do: {transaction: {initial: s, machine: {s: {final: true}}}}}
  expect: {invalid: "`machine` is not allowed inside a `transaction`"}

- name: a transaction holds no compensate
  workflow: {name: w, do: {transaction: compensate}}
  expect: {invalid: "`compensate` is not allowed inside a `transaction`"}

- name: a transaction holds no confirm
  workflow: {name: w, do: {transaction: confirm}}
  expect: {invalid: "`confirm` is not allowed inside a `transaction`"}

- name: a transaction holds no undo
  workflow: {name: w, do: {transaction: {log: a, undo: []}}}
  expect: {invalid: "`undo` is not allowed inside a `transaction`"}

- name: a transaction holds no retry
  workflow: {name: w, do: {transaction: {log: a, retry: {}}}}
  expect: {invalid: "`retry` is not allowed inside a `transaction`"}

- name: a transaction holds no catch
  workflow: {name: w, do: {transaction: {log: a, catch: []}}}
  expect: {invalid: "`catch` is not allowed inside a `transaction`"}

- name: a transaction holds no timeout
  workflow: {name: w, do: {transaction: {log: a, timeout: 1s}}}
  expect: {invalid: "`timeout` is not allowed inside a `transaction`"}

- name: a transaction holds no meanwhile
  workflow: {name: w, do: {transaction: {log: a, meanwhile: []}}}
  expect: {invalid: "`meanwhile` is not allowed inside a `transaction`"}

- name: sql does not control the transaction
  workflow: {name: w, do: {sql: commit}}
  expect: {invalid: "`commit`"}

- name: sql is one statement
  workflow: {name: w, do: {sql: select 1; select 2}}
  expect: {invalid: "one statement"}

- name: params match the statement
  workflow: {name: w, do: {sql: select $1, params: [1, 2]}}
  expect: {invalid: "`params`"}

- name: a parameter needs params
  workflow: {name: w, do: {sql: select $1}}
  expect: {invalid: "`params`"}

- name: an unknown activity
  workflow: {name: w, do: {use: nothing}}
  expect: {invalid: "`nothing`"}
