name: hello
description: Makes breakfast. It needs no worker and no input.
do:
  - let:
      guest: ${input.?name.orValue('world')}
  - log: Hello, ${guest}!
  - parallel:
      - do:
          - log: Brewing coffee
          - sleep: 500ms
          - log: Coffee is ready
      - do:
          - log: Toasting bread
          - sleep: 250ms
          - log: Toast is ready
output:
  guest: ${guest}
  served: [coffee, toast]
