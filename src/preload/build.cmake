# The library goes into other people's programs, so it gets no sanitizer and none of sonde's code.
add_library(sonde-preload MODULE src/preload/sampler.c src/preload/signals.c)
set_target_properties(sonde-preload PROPERTIES COMPILE_OPTIONS "${WARNINGS}" LINK_OPTIONS ""
                                               C_VISIBILITY_PRESET hidden)
target_include_directories(sonde-preload PRIVATE src)
target_link_libraries(sonde-preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS} rt)
