- name: the output has the worker's answer and the warehouse's
  workflow: stock-check.yaml
  input: {part: X7}
  tasks:
    check-stock: [{result: {part: "${input}", count: 12}}]
  script:
    - {resume: stock-Y1, data: true, refused: true}
    - {resume: stock-X7, data: true}
  expect:
    status: completed
    output: {stock: {part: X7, count: 12}, confirmed: true}

- name: a worker that fails is asked again
  workflow: stock-check.yaml
  input: {part: X7}
  tasks:
    check-stock: [{fail: the database is down}, {result: 0}]
  script: [{advance: 1m}, {resume: stock-X7, data: false}]
  expect:
    tasks: [check-stock, check-stock]
    output: {stock: 0, confirmed: false}
