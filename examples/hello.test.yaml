- name: both branches wait at once, so the toast is ready first
  workflow: hello.yaml
  script: [{advance: 500ms}]
  expect:
    status: completed
    log: ["Hello, world!", Brewing coffee, Toasting bread, Toast is ready, Coffee is ready]
    output: {guest: world, served: [coffee, toast]}

- name: the input names the guest
  workflow: hello.yaml
  input: {name: reader}
  script: [{advance: 1s}]
  expect: {output: {guest: reader, served: [coffee, toast]}}
