# Run by CPack: moves the files that it is about to pack to where Debian wants them.

set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(RENAME ${share}/doc/sonde/LICENSE ${share}/doc/sonde/copyright)
foreach(library libarchive libiberty) # Parts of these are linked in.
  if(EXISTS /usr/share/doc/${library}-dev/copyright)
    file(READ /usr/share/doc/${library}-dev/copyright notice)
    file(APPEND ${share}/doc/sonde/copyright "\n\nThe program contains parts of ${library}:\n\n${notice}")
  endif()
endforeach()
if(EXISTS ${share}/man)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
  execute_process(COMMAND gzip -9nr ${share}/man COMMAND_ERROR_IS_FATAL ANY)
endif()
