name: machine
vars: {trail: []}
do:
  - initial: outer
    machine:
      outer:
        vars: {ticks: 0}
        listen:
          - {every: 40m, do: [{set: {ticks: "${ticks + 1}"}}]}
          - {sleep: 90m, do: [{goto: done}]}
        exit: [{set: {trail: "${trail + [ticks]}"}}]
        initial: first
        machine:
          first:
            listen: [{receive: next, do: [{goto: second}]}]
          second:
            entry: [{set: {trail: "${trail + ['second']}"}}]
            listen: [{bookmark: next, do: [{goto: third}]}]
          third:
            entry: [{set: {trail: "${trail + ['third']}"}}]
      done: {final: true}
output: ${trail}
