# The library goes into other people's programs, so it gets no sanitizer and none of sonde's code.
# It is bound at load time, since its first call may come from inside the loader; and operators.c
# writes to its symbol table, which must therefore lie apart from the code.
file(GLOB PRELOAD_SOURCES CONFIGURE_DEPENDS src/preload/*.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(PRELOAD_OPTIONS -mprfchw) # Processors without it take it for no instruction.
endif()
add_library(sonde-preload MODULE ${PRELOAD_SOURCES})
set_target_properties(sonde-preload PROPERTIES
                      COMPILE_OPTIONS "${WARNINGS};-fno-tree-slp-vectorize;${PRELOAD_OPTIONS}"
                      LINK_OPTIONS "LINKER:-z,now,-z,separate-code" C_VISIBILITY_PRESET hidden)
target_include_directories(sonde-preload PRIVATE src)
target_link_libraries(sonde-preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS} rt)

# sonde reads Python's frames from outside with the same code.
target_sources(core PRIVATE src/preload/python_frames.c)
