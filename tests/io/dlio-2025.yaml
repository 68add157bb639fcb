# The rules of DFAnalyzer's `dlio` preset in July 2025, from which its published figures come.
name: dlio-2025
io: reader_posix_lustre
compute: compute

layers:
  - {name: app, when: {name: DLIOBenchmark.run}}
  - {name: training, parent: app, when: {name: DLIOBenchmark._train}}
  - {name: compute, parent: training, when: {category: ai_framework}}
  - name: fetch_data
    parent: training
    when: {name: [<module>.iter, fetch-data.iter, loop.iter]}
  - name: data_loader
    parent: fetch_data
    when: {category: data_loader, not: {name: [loop.iter, loop.yield]}}
  - {name: data_loader_fork, parent: fetch_data, when: {category: posix, name: fork}}
  - {name: reader, parent: data_loader, when: {category: reader}}
  # Two tags at once: it has the first, and does not lack the second.
  - name: reader_posix_lustre
    parent: reader
    when: {category: &libc ["*posix*", "*stdio*"], tag: reader, not: {not: {tag: lustre}}}
  - {name: checkpoint, parent: training, when: {category: checkpoint}}
  - name: checkpoint_posix_lustre
    parent: checkpoint
    when: {category: *libc, tag: checkpoint, not: {not: {tag: lustre}}}
  - name: checkpoint_posix_ssd
    parent: checkpoint
    when: {category: *libc, tag: checkpoint, not: {not: {tag: ssd}}}
  - name: other_posix
    when: {category: [posix, stdio], not: {tag: [reader, checkpoint, lustre, ssd]}}

tags: {checkpoint: /checkpoint, reader: /data, lustre: /lustre, ssd: /ssd}

ignore:
  paths: [/dev/, /etc/, /gapps/python, /lib/python, /proc/, /software/, /sys/, /usr/lib,
          /usr/tce/backend, /usr/tce/packages, /venv, __pycache__]
  calls:
    name: [
      DLIOBenchmark.__init__, DLIOBenchmark.initialize, FileStorage.__init__,
      TorchDataset.__init__, "*?save_state*", "*checkpoint_end_*", "*checkpoint_start_*",
      PyTorchCheckpointing.__init__, PyTorchCheckpointing.finalize, PyTorchCheckpointing.get_tensor,
      SCRPyTorchCheckpointing.__init__, SCRPyTorchCheckpointing.finalize,
      SCRPyTorchCheckpointing.get_tensor,
      TFCheckpointing.__init__, TFCheckpointing.finalize, TFCheckpointing.get_tensor,
      TFDataLoader.__init__, TFDataLoader.finalize, TFDataLoader.next, TFDataLoader.read,
      TorchDataLoader.__init__, TorchDataLoader.finalize, TorchDataLoader.next, TorchDataLoader.read,
      TFFramework.get_loader, TFFramework.init_loader, TFFramework.is_nativeio_available,
      TFFramework.trace_object,
      TorchFramework.get_loader, TorchFramework.init_loader, TorchFramework.is_nativeio_available,
      TorchFramework.trace_object,
      IndexedBinaryMMapReader.__init__, IndexedBinaryMMapReader.next,
      IndexedBinaryMMapReader.read_index, IndexedBinaryMMapReader.load_index,
      NPZReader.__init__, NPZReader.next, NPZReader.read_index,
      TFReader.__init__, TFReader.next, TFReader.read_index,
    ]
