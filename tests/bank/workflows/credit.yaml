name: credit
description: The second half of a transfer.
do:
  - transaction:
      - sql: insert into entries values ($1, 'credit', $2)
        params: ["${input.transfer}", "${input.amount}"]
      - sql: update accounts set balance = balance + $1 where id = $2
        params: ["${input.amount}", "${input.payee}"]
    undo:
      - transaction:
          - sql: insert into entries values ($1, 'reversal', $2)
            params: ["${input.transfer}", "${-input.amount}"]
          - sql: update accounts set balance = balance - $1 where id = $2
            params: ["${input.amount}", "${input.payee}"]
  - sleep: 100ms
