name: echo
do:
  - receive: go
    into: message
output: ${[input, message]}
