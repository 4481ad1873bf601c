name: order
description: Reserves, charges and ships. If any of it fails or the order is cancelled, what was done is undone.
input_schema:
  type: object
  required: [sku, amount]
  properties:
    sku: {type: string}
    amount: {type: number, exclusiveMinimum: 0}
do:
  - task: reserve-stock
    input: ${input.sku}
    into: hold
    undo:
      - task: release-stock
        input: ${hold}

  - if: input.amount > 1000
    then:
      - listen:
          # tassel send ID approval --data '{"approved": true}'
          - receive: approval
            into: decision
            do:
              - if: "!decision.approved"
                then: {throw: rejected}
          - sleep: 3d
            do: {throw: expired}

  - task: create-payment
    input:
      order: ${instance.id}
      amount: ${input.amount}
    into: payment
    undo:
      - task: cancel-payment
        input: ${payment.id}

  # The provider's webhook knows only its own id, and may come before the task above has answered:
  # tassel publish payments pay-1 --data '{"status": "paid"}'
  - receive: payments
    key: ${payment.id}
    into: webhook
    timeout: 1h
  - if: webhook.status != 'paid'
    then:
      - throw: declined
        message: The payment ended as ${webhook.status}

  - task: ship
    input: ${hold}
    into: tracking
output:
  payment: ${payment.id}
  tracking: ${tracking}
