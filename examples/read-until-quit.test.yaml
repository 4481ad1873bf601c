- name: lines are echoed until quit
  workflow: read-until-quit.yaml
  script:
    - {send: line, data: one}
    - {send: line, data: two}
    - {expect: {status: running}}
    - {send: line, data: quit}
    - {send: line, data: too late, refused: true}
  expect:
    status: completed
    log: ["1: one", "2: two"]
    output: {lines: 2}
