# Only this program links MPI, so that plain sonde never depends on it.
option(SONDE_MPI "Build sonde-mpi if MPI is found" ON)
if(SONDE_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(SONDE_MPI AND MPI_C_FOUND)
  add_executable(sonde-mpi ${CMAKE_CURRENT_LIST_DIR}/main.c)
  target_link_libraries(sonde-mpi PRIVATE core MPI::MPI_C)
endif()
