pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
find_library(IBERTY iberty REQUIRED)
target_link_libraries(core PUBLIC PkgConfig::ELFUTILS ${IBERTY})
