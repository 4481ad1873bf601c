name: stock-check
description: Asks a worker what is on record for a part, then waits for the warehouse to confirm it.
input_schema:
  type: object
  required: [part]
  properties:
    part: {type: string}
do:
  - task: check-stock
    input: ${input.part}
    into: stock
  # tassel resume ID stock-X7 --data true
  - bookmark: stock-${input.part}
    into: confirmed
output:
  stock: ${stock}
  confirmed: ${confirmed}
