name: agent
description: Lets a model call tools until it has an answer. Tools that change things need a person's approval.
input_schema:
  type: object
  required: [question]
vars:
  guarded: [send-email, issue-refund]
  messages:
    - role: user
      content: ${input.question}
do:
  - for: turn
    in: range(20)
    do:
      # The worker answers {"answer": …} or {"tool": …, "arguments": …}.
      - task: ask-model
        input: ${messages}
        into: move
        timeout: 2m
        retry: {attempts: 5}
      - if: has(move.answer)
        then: {return: "${move.answer}"}

      - let: {approved: true, result: The user did not allow this call.}
      - if: move.tool in guarded
        then:
          - log: Approve ${move.tool} with ${move.arguments}?
          - listen:
              # tassel resume ID approve-0 --data true
              - bookmark: approve-${turn}
                into: approved
              - sleep: 1d
                do: {set: {approved: false}}
      - if: approved
        then:
          - task: run-tool
            input: ${move}
            into: result

      - set:
          messages: >-
            ${messages + [{'role': 'assistant', 'content': move}, {'role': 'tool', 'content': result}]}
  - throw: no-answer
    message: The model gave no answer in 20 turns
