name: bench-timer
description: Sleeps until input.due, and gives the time at which it woke.
do:
  - sleep: ${timestamp(input.due)}
output: ${now()}
