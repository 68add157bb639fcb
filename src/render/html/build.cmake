include(cmake/bundle.cmake)
include(cmake/uplot.cmake)
set(bundle ${CMAKE_BINARY_DIR}/generated/report.js)
bundle_modules(${bundle} ${CMAKE_SOURCE_DIR}/web/report/main.js)
embed_files(core ${bundle} ${CMAKE_SOURCE_DIR}/web/report/report.css
            ${CMAKE_BINARY_DIR}/generated/uplot.js ${CMAKE_BINARY_DIR}/generated/uplot.css)
