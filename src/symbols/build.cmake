pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
find_library(IBERTY iberty HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} REQUIRED) # GCC may bring it.
target_link_libraries(core PUBLIC PkgConfig::ELFUTILS ${IBERTY})
pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)
target_link_libraries(core PUBLIC PkgConfig::CAPSTONE)
