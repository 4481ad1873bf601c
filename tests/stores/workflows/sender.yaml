# Stops at a work batch, with a row of each kind in the outbox.
name: sender
do:
  - parallel:
      - {call: echo, instance: sender-child, input: called, into: result}
      - do:
          - {send: go, to: receiver, data: sent}
          - {start: echo, instance: sender-started, input: started}
          - transaction:
              - {sql: "insert into ledger values ('batch')", rows: 1}
              - {publish: batch, key: committed}
          - {receive: batch, key: committed}
output: ${result}
