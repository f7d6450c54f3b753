# The supervisor's remote links, and nyxbox-init, which they lead to.

nyxbox_sources(remote_sources shim/remote)
target_sources(nyxbox_shim PRIVATE ${remote_sources})

if(NOT NYXBOX_PLATFORM STREQUAL linux)
  return()
endif()

nyxbox_sources(init_program_sources shim/init_program)
add_executable(nyxbox-init ${init_program_sources})
add_dependencies(nyxbox nyxbox-init)

# An image need not have a C library, so it is static in every build, and so takes no sanitizer.
if(NYXBOX_SANITIZE)
  add_library(nyxbox_unsanitized STATIC ${base_sources} ${shim_sources} ${remote_sources})
  target_compile_options(nyxbox_unsanitized PUBLIC -fno-sanitize=all)
  target_link_libraries(nyxbox-init PRIVATE nyxbox_unsanitized Threads::Threads)
  target_link_options(nyxbox-init PRIVATE -fno-sanitize=all)
else()
  target_link_libraries(nyxbox-init PRIVATE nyxbox_shim)
endif()
target_link_options(nyxbox-init PRIVATE -static-pie)
