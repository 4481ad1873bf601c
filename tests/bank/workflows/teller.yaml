name: teller
description: Writes a receipt for each signature. Its bookmark is away meanwhile.
vars: {place: 0}
do:
  - while: "true"
    do:
      - bookmark: sign
        into: signature
      - sql: insert into receipts values ($1, $2, $3, $4)
        params: ["${instance.id}", "${place}", "${signature.sender}", "${signature.n}"]
      - set: {place: "${place + 1}"}
      - sleep: 100ms
