# Loading libarchive with all that it needs for other formats (libxml2, ICU, Nettle) is a third of
# sonde's start-up. Its tar reader needs none of them, so that is linked in where it can be.
include(CheckCSourceCompiles)
pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET libarchive)
find_library(ARCHIVE_STATIC libarchive.a HINTS ${ARCHIVE_LIBRARY_DIRS})
if(ARCHIVE_STATIC)
  set(CMAKE_REQUIRED_INCLUDES ${ARCHIVE_INCLUDE_DIRS})
  set(CMAKE_REQUIRED_LIBRARIES ${ARCHIVE_STATIC})
  check_c_source_compiles("#include <archive.h>
    int main(void) { return archive_read_support_format_tar(archive_read_new()); }" TAR_STANDS_ALONE)
  unset(CMAKE_REQUIRED_INCLUDES)
  unset(CMAKE_REQUIRED_LIBRARIES)
endif()
if(TAR_STANDS_ALONE)
  target_include_directories(core PUBLIC ${ARCHIVE_INCLUDE_DIRS})
  target_link_libraries(core PUBLIC ${ARCHIVE_STATIC})
else()
  target_link_libraries(core PUBLIC PkgConfig::ARCHIVE)
endif()
