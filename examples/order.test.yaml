- name: a small order ships once it is paid
  workflow: order.yaml
  input: {sku: A1, amount: 20}
  tasks: &workers
    reserve-stock: [{result: "hold-${input}"}]
    release-stock: [{result: true}]
    create-payment: [{result: {id: pay-1}, after: 2s}]
    cancel-payment: [{result: true}]
    ship: [{result: parcel-9}]
  script:
    - {advance: 1m}
    - {publish: payments, key: pay-1, data: {status: paid}}
  expect:
    status: completed
    tasks: [reserve-stock, create-payment, ship]
    output: {payment: pay-1, tracking: parcel-9}

- name: a webhook that comes early is not lost
  workflow: order.yaml
  input: {sku: A1, amount: 5000}
  tasks: *workers
  script:
    - {send: approval, data: {approved: true}}
    - {publish: payments, key: pay-1, data: {status: paid}}
    - {advance: 2s}
  expect: {status: completed}

- name: a declined payment undoes both steps, newest first
  workflow: order.yaml
  input: {sku: A1, amount: 20}
  tasks: *workers
  script:
    - {advance: 1m}
    - {publish: payments, key: pay-1, data: {status: refused}}
  expect:
    status: failed
    error: declined
    tasks: [reserve-stock, create-payment, cancel-payment, release-stock]

- name: a large order that nobody approves expires
  workflow: order.yaml
  input: {sku: A1, amount: 5000}
  tasks: *workers
  script: [{advance: 3d}]
  expect: {status: failed, error: expired, tasks: [reserve-stock, release-stock]}

- name: a rejected order releases its stock
  workflow: order.yaml
  input: {sku: A1, amount: 5000}
  tasks: *workers
  script: [{send: approval, data: {approved: false}}]
  expect: {status: failed, error: rejected, tasks: [reserve-stock, release-stock]}

- name: a cancel waits for the payment that is being created, and cancels it
  workflow: order.yaml
  input: {sku: A1, amount: 20}
  tasks: *workers
  script: [{advance: 1s}, cancel, {advance: 1s}]
  expect: {status: cancelled, tasks: [reserve-stock, create-payment, cancel-payment, release-stock]}
