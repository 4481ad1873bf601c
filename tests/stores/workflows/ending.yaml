name: ending
retention: 2h
do:
  - if: input == 'failed'
    then: [{throw: expected, message: on purpose, data: {code: 7}}]
  - if: input == 'completed'
    then: [{return: 9007199254740993}]
  - receive: never
