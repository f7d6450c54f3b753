# bench/programs/NAME.c becomes bench-NAME. The benchmarks compare with Linux's sandboxes.

if(NOT NYXBOX_PLATFORM STREQUAL linux)
  return()
endif()

file(GLOB bench_programs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/programs/*.c)
foreach(source IN LISTS bench_programs)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench-${name} ${source})
  target_link_libraries(bench-${name} PRIVATE nyxbox_internal)
endforeach()
