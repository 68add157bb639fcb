embed_files(core ${CMAKE_SOURCE_DIR}/web/flame.js ${CMAKE_SOURCE_DIR}/web/flame.css)
