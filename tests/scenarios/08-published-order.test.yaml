# A published message has its place in time, like one that was sent.

- name: a published message beats a timer that is due when set
  workflow: &poll
    name: w
    do:
      - receive: go
      - listen: [{sleep: 0s, do: {log: timer}}, {receive: q, key: k, do: {log: published}}]
  script: [{publish: q, key: k}, {send: go}]
  expect: {status: completed, log: [published]}

- name: with nothing published, that timer wins at once
  workflow: *poll
  script: [{publish: q, key: other}, {send: go}]
  expect: {status: completed, log: [timer]}

- name: an expired message holds up no timer
  workflow: *poll
  script: [{publish: q, key: k, ttl: 1s}, {advance: 2s}, {send: go}]
  expect: {status: completed, log: [timer]}

- name: an instance finds what it has just published
  workflow:
    name: w
    do:
      - do: [{receive: go}, {publish: q, key: k}, {listen: [{sleep: 0s}, {receive: q, key: k, do: {log: own}}]}]
  script: [{send: go}]
  expect: {status: completed, log: [own]}

- name: published and queued messages of one instant are taken as they came
  workflow: &drain
    name: w
    do:
      - receive: go
      - while: "true"
        do:
          - listen:
              - {sleep: 0s, do: break}
              - {receive: sent, into: v, do: {log: "${v}"}}
              - {receive: q, key: a, into: v, do: {log: "${v}"}}
              - {receive: q, key: b, into: v, do: {log: "${v}"}}
  script:
    - {publish: q, key: b, data: 1}
    - {send: sent, data: 2}
    - {publish: q, key: a, data: 3}
    - {publish: q, key: b, data: 4}
    - {publish: q, key: a, data: 5}
    - {send: sent, data: 6}
    - {send: go}
  expect: {status: completed, log: ["1", "2", "3", "4", "5", "6"]}

- name: so are those of different instants
  workflow: *drain
  script:
    - {send: sent, data: 1}
    - {advance: 1s}
    - {publish: q, key: b, data: 2}
    - {advance: 1s}
    - {publish: q, key: a, data: 3}
    - {advance: 1s}
    - {send: sent, data: 4}
    - {send: go}
  expect: {status: completed, log: ["1", "2", "3", "4"]}

- name: a published message that loses stays available
  workflow:
    name: w
    do:
      - receive: go
      - listen: [{receive: q, key: k, do: {log: published}}, {receive: sent, do: {log: sent}}]
      - {receive: q, key: k, into: v}
    output: ${v}
  script: [{send: sent}, {publish: q, key: k, data: kept}, {send: go}]
  expect: {log: [sent], output: kept}

- name: each handler of meanwhile in turn takes all that is published, before the step starts
  workflow:
    name: w
    do:
      - receive: go
      - log: body
        meanwhile:
          - {receive: q, key: a, into: v, do: {log: "${v}"}}
          - {receive: sent, into: v, do: {log: "${v}"}}
          - {receive: q, key: b, into: v, do: {log: "${v}"}}
  script:
    - {publish: q, key: b, data: b1}
    - {send: sent, data: s1}
    - {publish: q, key: a, data: a1}
    - {publish: q, key: a, data: a2}
    - {send: go}
  expect: {status: completed, log: [a1, a2, s1, b1, body]}

- name: a handler that waits does not hold up the step
  workflow:
    name: w
    do:
      - receive: go
      - log: body
        meanwhile: [{receive: q, key: k, do: [{log: handler}, {sleep: 1s}]}]
      - {receive: q, key: k, into: v}
    output: ${v}
  script: [{publish: q, key: k, data: 1}, {publish: q, key: k, data: 2}, {send: go}, {advance: 1s}]
  expect: {log: [handler, body], output: 2}

- name: what is published while a machine's handler runs is taken in time order
  workflow: &machine
    name: w
    do:
      - initial: s
        machine:
          s:
            listen:
              - {receive: slow, do: {sleep: 10s}}
              - {sleep: 5s, do: {log: timer}}
              - {receive: sent, do: {log: sent}}
              - {receive: q, key: k, into: v, do: {log: "${v}"}}
  script:
    - {send: slow}
    - {advance: 1s}
    - {publish: q, key: k, data: early}
    - {advance: 5s}
    - {publish: q, key: k, data: late}
    - {send: sent}
    - {publish: q, key: k, data: last}
    - {advance: 4s}
  expect: {log: [early, timer, late, sent, last]}

- name: at the same instant a timer goes first
  workflow: *machine
  script: [{send: slow}, {advance: 5s}, {publish: q, key: k, data: published}, {advance: 5s}]
  expect: {log: [timer, published]}

- name: the branch that has waited longest takes the message, and the other's timer wins
  workflow:
    name: w
    do:
      - receive: go
      - parallel:
          - do: [{receive: q, key: k}, {log: first}]
          - listen: [{receive: q, key: k, do: {log: second}}, {sleep: 0s, do: {log: timer}}]
  script: [{publish: q, key: k}, {send: go}]
  expect: {status: completed, log: [first, timer]}

- name: of many instances that find one message, one takes it and the others go on
  uses:
    - name: child
      do:
        - listen: [{receive: q, key: k, do: {return: 1}}, {sleep: 0s, do: {return: 0}}]
  workflow:
    name: w
    do:
      - receive: go
      - {for: i, in: range(20), concurrency: all, do: {call: child, into: v}, collect: v, into: all}
    output: ${sum(all)}
  script: [{publish: q, key: k}, {publish: q, key: k}, {publish: q, key: k}, {send: go}]
  expect: {status: completed, output: 3}

- name: the order holds in each round of a wide loop
  workflow:
    name: w
    do:
      - receive: go
      - for: i
        in: range(50)
        concurrency: all
        do: {listen: [{sleep: 0s}, {receive: q, key: "${i}", do: {log: "${i}"}}]}
        meanwhile: [{receive: q, key: never}]
  script: [{publish: q, key: "40"}, {publish: q, key: "3"}, {send: go}]
  expect: {status: completed, log: ["3", "40"]}
