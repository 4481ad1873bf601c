# Holds undo records with small and large values.
name: saga
do:
  - for: item
    in: input
    do:
      - task: reserve
        input: ${item}
        into: hold
        undo: [{task: release, input: "${hold}"}]
  - receive: never
