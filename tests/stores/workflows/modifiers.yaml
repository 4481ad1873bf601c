# Each branch stops inside another modifier.
name: modifiers
vars: {a: null, b: null, c: null, d: null, e: null, f: null, g: null}
do:
  - parallel:
      - {task: flaky, input: retried, into: a, retry: {attempts: 2, delay: 1h}}
      - receive: never
        timeout: 1h
        catch: [{error: tassel.timeout, do: [{set: {b: "${error.type}"}}]}]
      - throw: expected
        catch: [{do: [{task: echo, input: "${error.type}", into: c}]}]
      - log: before finally
        finally: [{task: echo, input: finally, into: d}]
      - do:
          - throw: aborted
            on_abort: [{task: echo, input: on_abort, into: e}]
        catch: [{do: [{log: caught}]}]
      - sleep: 1h
        meanwhile: [{receive: note, do: [{task: echo, input: meanwhile, into: f}]}]
      - do:
          - {log: undone, undo: [{task: echo, input: compensate}]}
          - compensate
          - {log: confirmed, undo: [{throw: unreachable}]}
          - confirm
          - set: {g: compensated}
output: ${[a, b, c, d, e, f, g]}
