name: counter
vars: {total: 0}
do:
  - while: total < 100
    do:
      - {receive: add, into: amount}
      - set: {total: "${total + amount}"}
      - if: amount == 10
        then: [{task: echo}]
      - reply: ${total}
output: ${total}
