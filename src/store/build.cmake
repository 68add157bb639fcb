embed_files(core ${CMAKE_CURRENT_LIST_DIR}/benchmarks.sql ${CMAKE_CURRENT_LIST_DIR}/heaps.sql)
