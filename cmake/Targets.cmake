# The internal archives, which tests link against too.

nyxbox_sources(base_sources base workspace workspace/changes)
add_library(nyxbox_base STATIC ${base_sources})
target_link_libraries(nyxbox_base PUBLIC Threads::Threads)

nyxbox_sources(shim_sources shim/net)
add_library(nyxbox_shim STATIC ${shim_sources} src/base/error.c)
target_link_libraries(nyxbox_shim PUBLIC nyxbox_base)

nyxbox_sources(library_sources backend core env image pool verify)
add_library(nyxbox_internal STATIC ${library_sources})
target_link_libraries(nyxbox_internal PUBLIC nyxbox_base ${NYXBOX_SHARED_DEPENDENCIES})
