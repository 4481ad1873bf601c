- name: a harmless tool runs at once, and the model sees its result
  workflow: agent.yaml
  input: {question: "Where is order 7?"}
  tasks:
    ask-model:
      - result: {tool: find-order, arguments: {id: 7}}
      - result: {answer: "It is ${input[2].content}."}
    run-tool: [{result: on its way}]
  expect: {status: completed, tasks: [ask-model, run-tool, ask-model], output: It is on its way.}

- name: a refund waits for a person
  workflow: agent.yaml
  input: {question: Please refund order 7.}
  tasks: &refund
    ask-model:
      - result: {tool: issue-refund, arguments: {id: 7}}
      - result: {answer: "${input[2].content}"}
    run-tool: [{result: Refunded.}]
  script:
    - {expect: {tasks: [ask-model], log: ['Approve issue-refund with {"id":7}?']}}
    - {resume: approve-0, data: true}
  expect: {status: completed, output: Refunded.}

- name: a day's silence counts as a no
  workflow: agent.yaml
  input: {question: Please refund order 7.}
  tasks: *refund
  script: [{advance: 1d}]
  expect: {status: completed, tasks: [ask-model, ask-model], output: The user did not allow this call.}

- name: a model that never answers is stopped
  workflow: agent.yaml
  input: {question: "Why?"}
  tasks:
    ask-model: [{result: {tool: search, arguments: {}}}]
    run-tool: [{result: No results.}]
  expect: {status: failed, error: no-answer}
