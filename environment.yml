# All that building sonde needs, from conda-forge, for a machine on which you are not root.
# docs/install.md has the steps.
name: sonde
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler # Its GCC also brings libiberty.
  - cxx-compiler
  - cmake
  - make
  - pkg-config
  - nodejs # Its npm fetches uPlot.
  - python
  - pip
  - elfutils
  - isa-l
  - libarchive
  - libcapstone
  - libsqlite
  - lz4-c
  - pcre2
  - protobuf-c
  - simdjson
  - xxhash
  - yaml
  - zstd
  # What the pkg-config files of elfutils name.
  - liblzma-devel
  - zlib
