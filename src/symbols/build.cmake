pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
find_library(IBERTY iberty HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} REQUIRED) # GCC may bring it.
target_link_libraries(core PUBLIC PkgConfig::ELFUTILS ${IBERTY})
pkg_check_modules(CAPSTONE REQUIRED capstone) # Loaded at run time.
target_include_directories(core PRIVATE ${CAPSTONE_INCLUDE_DIRS})
set_property(SOURCE src/symbols/disassemble.c
             PROPERTY COMPILE_DEFINITIONS CAPSTONE_FOLDER="${CAPSTONE_LIBDIR}")
target_link_libraries(core PUBLIC ${CMAKE_DL_LIBS})
