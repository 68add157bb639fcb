# The names of the system calls that this machine's headers know.
file(WRITE ${CMAKE_BINARY_DIR}/generated/syscall_names.c "#include <sys/syscall.h>\n")
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM ${CMAKE_BINARY_DIR}/generated/syscall_names.c
                OUTPUT_VARIABLE macros)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" names "${macros}")
list(FILTER names EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM names REPLACE "#define __NR_(.*)" "SYSCALL(\\1)\n")
list(JOIN names "" names)
file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/generated/syscall_names.h CONTENT "${names}")

# Without libbpf or clang, system calls are traced with ptrace alone.
option(SONDE_EBPF "Trace system calls with eBPF, if libbpf and clang are found" ON)
pkg_check_modules(LIBBPF IMPORTED_TARGET libbpf>=1.0)
find_program(CLANG NAMES clang clang-19 clang-18 clang-16 clang-15 clang-14)
if(SONDE_EBPF AND LIBBPF_FOUND AND CLANG)
  set(object ${CMAKE_BINARY_DIR}/generated/syscalls.bpf.o)
  list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE headers)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${CLANG} -target bpf -O2 -g ${WARNINGS} -D__TARGET_ARCH_${CMAKE_SYSTEM_PROCESSOR}
            -I${CMAKE_SOURCE_DIR}/src ${headers} ${LIBBPF_CFLAGS}
            -c ${CMAKE_CURRENT_LIST_DIR}/syscalls.bpf.c -o ${object}
    DEPENDS src/record/syscalls.bpf.c src/record/syscall_event.h)
  embed_files(core ${object})
  set_property(SOURCE src/record/ebpf.c PROPERTY COMPILE_DEFINITIONS HAVE_EBPF)
  target_link_libraries(core PUBLIC PkgConfig::LIBBPF)
endif()
