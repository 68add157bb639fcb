# embed_files(TARGET FILE...) compiles each file into the target as a NUL-terminated array:
# schema.sql becomes `const char embedded_schema_sql[]`, with `embedded_schema_sql_size`.

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${INPUT} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  file(WRITE ${OUTPUT} "_Alignas(8) const char ${SYMBOL}[] = {${bytes}0};\n"
                       "const unsigned long ${SYMBOL}_size = sizeof ${SYMBOL} - 1;\n")
  return()
endif()

function(embed_files target)
  foreach(file ${ARGN})
    get_filename_component(input ${file} ABSOLUTE)
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER "embedded_${name}" symbol)
    set(output ${CMAKE_BINARY_DIR}/generated/${symbol}.c)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${output} -DSYMBOL=${symbol}
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${input})
    target_sources(${target} PRIVATE ${output})
  endforeach()
endfunction()
