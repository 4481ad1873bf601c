# Each later attempt of a `call` with an `instance` adds a suffix to the child's id.

- name: its own retry
  workflow:
    name: w
    do: {call: child, instance: job, into: id, retry: {errors: busy, delay: 1s}}
    output: ${id}
  uses: &child [{name: child, do: {task: t}, output: "${instance.id}"}]
  tasks: {t: [{throw: busy}, {throw: busy}, {result: 1}]}
  script: [{advance: 3s}]
  expect: {status: completed, output: job-3}

- name: a timeout, which cancels the first child
  workflow: {name: w, do: {call: child, instance: job, into: id, timeout: 1s, retry: {}}, output: "${id}"}
  uses: *child
  tasks: {t: [{result: 1, after: 1h}, {result: 1}]}
  script: [{advance: 2s}]
  expect: {status: completed, output: job-2}

- name: an operator's retries count on from the step's own
  workflow:
    name: w
    do: {call: child, instance: job, into: id, retry: {attempts: 2, delay: 0s}}
    output: ${id}
  uses: [{name: child, unhandled: fail, do: {task: t, retry: {attempts: 1}}, output: "${instance.id}"}]
  tasks: {t: [{fail: a}, {fail: b}, {fail: c}, {fail: d}, {result: 1}]}
  script: [{expect: {status: incident}}, retry, {expect: {status: incident, tasks: [t, t, t, t]}}, retry]
  expect: {status: completed, output: job-5}

- name: an enclosing retry counts on from the highest attempt inside it
  workflow:
    name: w
    do:
      do:
        - {call: child, instance: job, into: id, retry: {errors: busy, delay: 0s}}
        - log: ${id}
        - task: verify
      retry: {errors: rejected, delay: 0s}
  uses: *child
  tasks: {t: [{throw: busy}, {result: 1}], verify: [{throw: rejected}, {result: 1}]}
  expect: {status: completed, log: [job-2, job-3]}

- name: a retry before any fixed id was used adds no suffix, nor does a sibling's
  workflow:
    name: w
    do:
      - do:
          - call: child
          - task: verify
          - {call: child, instance: a, retry: {errors: busy, delay: 0s}, into: first}
          - {call: child, instance: b, into: second}
          - log: ${first} ${second}
        retry: {errors: rejected, delay: 0s}
  uses: *child
  tasks: {t: [{result: 1}, {result: 1}, {throw: busy}, {result: 1}], verify: [{throw: rejected}, {result: 1}]}
  expect: {status: completed, log: [a-2 b]}

- name: a second run of the step is no retry, so its id is taken
  workflow: {name: w, do: {for: n, in: [1, 2], do: {call: child, instance: job}}}
  uses: *child
  tasks: {t: {result: 1}}
  expect: {status: incident, error: tassel.child, tasks: [t]}

- name: a suffix may not take the id past its limit
  workflow:
    name: w
    do: {call: child, instance: "${range(1023).map(i, 'x').join('')}", retry: {errors: busy, delay: 0s}}
  uses: *child
  tasks: {t: {throw: busy}}
  expect: {status: incident, error: tassel.expression, tasks: [t]}
