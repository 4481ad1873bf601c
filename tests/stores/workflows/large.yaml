# Large values, values that JSON lacks, and a history of several pages.
name: large
vars: {text: "${input + input}", numbers: "${range(1500)}", when: "${timestamp('2030-01-01T00:00:00Z')}", span: "${duration('90s')}"}
do:
  - for: line
    in: range(150)
    do: [{log: "line ${line}"}, persist]
  - {task: echo, input: "${text}", into: echoed}
output: ${[size(echoed), echoed == input + input, sum(numbers), when + span]}
