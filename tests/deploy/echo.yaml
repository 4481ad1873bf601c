name: echo
do:
  - receive: word
    into: word
output: ${word}
