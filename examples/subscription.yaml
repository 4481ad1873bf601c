name: subscription
description: A trial, then a charge every 30 days, with a week's grace when a card is declined.
input_schema:
  type: object
  required: [customer, price]
vars:
  payments: 0
do:
  - initial: open
    machine:
      open:
        # An enclosing state's branches hold in all its inner states.
        listen:
          - receive: unsubscribe
            do: {goto: closed}
        initial: trial
        machine:
          trial:
            listen:
              - sleep: 14d
                do: {goto: billing}
          billing:
            entry:
              - task: charge
                input:
                  customer: ${input.customer}
                  amount: ${input.price}
                catch:
                  - error: declined
                    do: {goto: overdue}
              - set:
                  payments: ${payments + 1}
              - goto: active
          active:
            listen:
              - sleep: 30d
                do: {goto: billing}
          overdue:
            entry:
              - task: ask-for-card
                input: ${input.customer}
            listen:
              - receive: card-updated
                do: {goto: billing}
              - sleep: 7d
                do: {goto: closed}
      closed:
        final: true
        entry:
          - task: revoke-access
            input: ${input.customer}
output:
  payments: ${payments}
