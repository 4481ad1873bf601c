name: collector
description: Competes for vouchers, and often stops waiting just as one is offered.
vars: {place: 0}
do:
  - while: "true"
    do:
      - listen:
          - receive: vouchers
            key: all
            into: voucher
            do:
              - sql: insert into receipts values ($1, $2, $3, $4)
                params: ["${instance.id}", "${place}", "${voucher.sender}", "${voucher.n}"]
              - set: {place: "${place + 1}"}
          - sleep: 700ms
