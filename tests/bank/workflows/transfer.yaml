name: transfer
description: Moves money, or leaves the ledger as it found it.
do:
  - transaction:
      - sql: insert into entries values ($1, 'debit', $2)
        params: ["${instance.id}", "${-input.amount}"]
      - send: notes
        to: ${input.journal}
        data: {sender: "${instance.id}", n: 0}
      - sql: update accounts set balance = balance - $1 where id = $2
        params: ["${input.amount}", "${input.payer}"]
        rows: 1
    catch:
      - error: tassel.sql
        do: [{return: no-funds}]
    undo:
      - transaction:
          - sql: insert into entries values ($1, 'refund', $2)
            params: ["${instance.id}", "${input.amount}"]
          - sql: update accounts set balance = balance + $1 where id = $2
            params: ["${input.amount}", "${input.payer}"]
  - parallel:
      - task: charge
        into: fee
        retry: {delay: 50ms}
        undo:
          - task: refund
            input: {charge: "${fee}"}
            retry: {delay: 50ms}
      - for: check
        in: range(input.checks)
        concurrency: all
        do:
          - task: screen
            input: {check: "${check}", fraud: "${input.fraud}", memo: "${input.memo}"}
            retry: {delay: 50ms}
      - for: round
        in: range(3)
        do:
          - send: notes
            to: ${input.journal}
            data: {sender: "${instance.id}", n: "${round + 1}"}
          - sleep: 150ms
          - sql: select 1
  - listen:
      - receive: approval
        key: ${instance.id}
      - sleep: ${input.patience}
        do: [{throw: expired}]
  - call: credit
    instance: ${instance.id}/credit
    input: {transfer: "${instance.id}", payee: "${input.payee}", amount: "${input.amount}"}
    undo:
      - transaction:
          - sql: insert into entries values ($1, 'reversal', $2)
            params: ["${instance.id}", "${-input.amount}"]
          - sql: update accounts set balance = balance - $1 where id = $2
            params: ["${input.amount}", "${input.payee}"]
  - publish: vouchers
    key: all
    data: {sender: "${instance.id}/voucher", n: 0}
  - sleep: 100ms
output: paid
