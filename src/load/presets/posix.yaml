# One layer: the calls that reach the file system.
name: posix
detect: &io
  - {category: ["*posix*", "*stdio*"]}
  - {category: syscall, kind: [read, write, metadata, sync]}
io: posix

layers:
  - name: posix
    when: *io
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
