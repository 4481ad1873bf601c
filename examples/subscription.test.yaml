- name: a customer pays every 30 days until they leave
  workflow: subscription.yaml
  input: &plan {customer: c-1, price: 9}
  tasks:
    charge: [{result: true}]
    revoke-access: [{result: true}]
  script: [{advance: 14d}, {advance: 30d}, {advance: 30d}, {send: unsubscribe}]
  expect: {status: completed, output: {payments: 3}}

- name: leaving during the trial costs nothing
  workflow: subscription.yaml
  input: *plan
  tasks:
    revoke-access: [{result: true}]
  script: [{advance: 13d}, {send: unsubscribe}]
  expect: {status: completed, tasks: [revoke-access], output: {payments: 0}}

- name: a new card within the week keeps the subscription
  workflow: subscription.yaml
  input: *plan
  tasks:
    charge: [{throw: declined}, {result: true}]
    ask-for-card: [{result: true}]
  script: [{advance: 14d}, {advance: 6d}, {send: card-updated}, {advance: 10d}]
  expect: {status: running, tasks: [charge, ask-for-card, charge]}

- name: a week overdue closes it
  workflow: subscription.yaml
  input: *plan
  tasks:
    charge: [{throw: declined}]
    ask-for-card: [{result: true}]
    revoke-access: [{result: true}]
  script: [{advance: 14d}, {advance: 7d}]
  expect: {status: completed, tasks: [charge, ask-for-card, revoke-access], output: {payments: 0}}
