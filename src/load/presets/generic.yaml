# A layer for each category, nested at its dots, beside one for all I/O calls.
name: generic
io: io
by_category: app

layers:
  - name: app
    when: {}
  - name: io
    when:
      - {category: ["*posix*", "*stdio*"]}
      - {category: syscall, kind: [read, write, metadata, sync]}
    metrics:
      read: {kind: read}
      write: {kind: write}
      data: {kind: [read, write]}
      metadata: {kind: metadata}
      open: {kind: metadata, name: "*open*", not: {name: "*dir*"}}
      close: {kind: metadata, name: "*close*", not: {name: "*dir*"}}
      seek: {kind: metadata, name: "*seek*"}
      stat: {kind: metadata, name: "*stat*"}
      sync: {kind: sync}
      other: {kind: other}
