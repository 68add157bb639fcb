embed_files(core ${CMAKE_CURRENT_LIST_DIR}/benchmarks.sql)
