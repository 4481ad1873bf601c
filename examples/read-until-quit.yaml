name: read-until-quit
description: Echoes each line that it is sent, until one says quit.
vars:
  count: 0
do:
  - while: true
    do:
      # tassel send ID line --data '"hello"'
      - receive: line
        into: text
      - if: text == 'quit'
        then: break
      - set:
          count: ${count + 1}
      - log: "${count}: ${text}"
output:
  lines: ${count}
