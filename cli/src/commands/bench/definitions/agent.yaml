name: bench-agent
description: Runs input.n tasks in sequence, each of which reads the conversation and adds a message.
vars: {conversation: []}
do:
  - for: round
    in: range(input.n)
    do:
      - task: bench-answer
        input: ${conversation}
        into: message
      - set: {conversation: "${conversation + [message]}"}
output: ${size(conversation)}
