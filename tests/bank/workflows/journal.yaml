name: journal
description: Writes a receipt for each note, and replies with its place.
vars: {place: 0}
do:
  - while: "true"
    do:
      - receive: notes
        into: note
      - transaction:
          - sql: insert into receipts values ($1, $2, $3, $4)
            params: ["${instance.id}", "${place}", "${note.sender}", "${note.n}"]
          - reply: ${place}
      - set: {place: "${place + 1}"}
