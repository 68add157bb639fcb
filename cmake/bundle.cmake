# bundle_modules(OUTPUT ENTRY) joins a JavaScript module and all that it imports into one script, so
# that building sonde needs no bundler. The modules lie in one folder, import no cycle, and use only
#     import { a, b } from "./name.js";
#     export function|const|class name

if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.18)
  get_filename_component(folder ${ENTRY} DIRECTORY)
  set(import "import ({[^}]*}) from \"\\./([a-z_]+)\\.js\"")

  function(add_module name)
    get_property(added GLOBAL PROPERTY added_${name})
    if(added)
      return()
    endif()
    set_property(GLOBAL PROPERTY added_${name} TRUE)
    file(READ ${folder}/${name}.js text)
    string(REGEX MATCHALL "${import}" imports "${text}")
    foreach(statement ${imports})
      string(REGEX REPLACE "${import}" "\\2" needed "${statement}")
      add_module(${needed})
    endforeach()
    string(REGEX MATCHALL "\nexport [a-z]+ [A-Za-z0-9_]+" exports "${text}")
    list(TRANSFORM exports REPLACE "\nexport [a-z]+ " "")
    list(JOIN exports ", " exports)
    string(REGEX REPLACE "${import}" "const \\1 = \\2_js" text "${text}")
    string(REPLACE "\nexport " "\n" text "${text}")
    file(APPEND ${OUTPUT}.part "const ${name}_js = (() => {\n${text}return { ${exports} };\n})();\n")
  endfunction()

  get_filename_component(entry ${ENTRY} NAME_WE)
  file(WRITE ${OUTPUT}.part "\"use strict\";\n")
  add_module(${entry})
  file(RENAME ${OUTPUT}.part ${OUTPUT})
  return()
endif()

function(bundle_modules output entry)
  get_filename_component(folder ${entry} DIRECTORY)
  file(GLOB modules CONFIGURE_DEPENDS ${folder}/*.js)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DENTRY=${entry} -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${modules} ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
endfunction()
