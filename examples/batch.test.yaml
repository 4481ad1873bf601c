- name: three run at a time, and the results keep their order
  workflow: batch.yaml
  input: {images: [a.png, b.png, c.png, d.png]}
  tasks:
    resize: [{result: "small-${input}", after: 30s}, {result: "small-${input}", after: 10s}]
  script:
    - {expect: {tasks: [resize, resize, resize]}}
    - {advance: 10s}
    - {expect: {tasks: [resize, resize, resize, resize]}}
    - {advance: 20s}
  expect:
    status: completed
    output: {thumbnails: [small-a.png, small-b.png, small-c.png, small-d.png], skipped: 0}

- name: an unreadable image is skipped
  workflow: batch.yaml
  input: {images: [a.png, b.png]}
  tasks:
    resize: [{throw: unreadable}, {result: "small-${input}"}]
  expect:
    status: completed
    log: [Skipped a.png]
    output: {thumbnails: [small-b.png], skipped: 1}
