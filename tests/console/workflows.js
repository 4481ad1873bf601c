// The definitions that the tests run.

/** Stops at an incident while `people` is 0. */
export const SPLIT = `
name: split
vars: {people: "\${input}"}
do:
  - log: splitting
  - let: {share: "\${div(120, people)}"}
output: \${share}
`;

export const APPROVAL = `
name: approval
do:
  - task: prepare
    input: \${input}
    into: draft
  - listen:
      - receive: decision
        into: decision
        do: {return: "\${decision}"}
      - sleep: 3d
        do: {throw: expired}
`;

export const GATE = `
name: gate
vars: {kept: "\${input}"}
do:
  - bookmark: open
    into: answer
output: ["\${kept}", "\${answer}"]
`;

export const PARENT = `
name: parent
do:
  - call: gate
    instance: \${input}
`;

/** Puts its input wherever users' text can go. */
export const ECHO = `
name: echo
description: <img src=x onerror=alert(1)>
vars: {text: "\${input}"}
do:
  - log: \${text}
  - task: <img src=x onerror=alert(1)>
    input: {"<b>key</b>": "\${text}"}
    retry: {attempts: 1}
`;

/** Writes `input` lines of history. */
export const LONG = `
name: console-long
do:
  - for: line
    in: range(input)
    do: {log: "line \${line}"}
  - receive: stop
`;

/** Keeps `input` rounds live. */
export const WIDE = `
name: console-wide
do:
  - for: item
    in: range(input)
    concurrency: all
    do:
      - task: console-unserved
        input: \${item}
`;
