name: bench-waiter
description: Waits for a message, and adds input.n to it.
do:
  - receive: go
    into: value
output: ${value + input.n}
