# Stops in the second round of a loop, inside every other kind of container.
name: loops
vars: {count: 0, results: [], member: null}
do:
  - while: count < 3
    do:
      - set: {count: "${count + 1}"}
      - persist
      - if: count == 2
        then:
          - switch:
              - {when: count == 1, do: [{throw: unreachable}]}
              - do:
                  - group:
                      - do: [{task: echo, input: grouped, into: member}]
                      - do:
                          - for: item
                            in: range(5)
                            index: position
                            concurrency: 2
                            collect: doubled
                            into: results
                            do:
                              - let: {doubled: "${item * 2}"}
                              - if: position > 0
                                then: [{task: echo, input: "${doubled}", into: doubled}]
                  - break
output: ${[count, results, member]}
