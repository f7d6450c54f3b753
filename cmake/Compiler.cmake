# The language, warnings, hardening and sanitizers of every target.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
string(TOLOWER ${CMAKE_SYSTEM_NAME} NYXBOX_PLATFORM)
if(NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/systems/${NYXBOX_PLATFORM}.cmake)
  message(FATAL_ERROR "nyxbox builds for Linux and macOS, and not for ${CMAKE_SYSTEM_NAME}.")
endif()

include_directories(include src)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
set(NYXBOX_WARNINGS
  -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef
  -Wwrite-strings -Wpointer-arith -Wimplicit-fallthrough -Wno-missing-field-initializers)
if(NYXBOX_WERROR)
  list(APPEND NYXBOX_WARNINGS -Werror)
endif()
add_compile_options(${NYXBOX_WARNINGS} -fstack-protector-strong -ffunction-sections -fdata-sections)
if(NYXBOX_SANITIZE)
  add_compile_options(-fsanitize=${NYXBOX_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NYXBOX_SANITIZE})
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

# The C files of each folder under src/, with those of its subfolder for this platform.
function(nyxbox_sources variable)
  set(patterns)
  foreach(folder IN LISTS ARGN)
    list(APPEND patterns ${PROJECT_SOURCE_DIR}/src/${folder}/*.c
                         ${PROJECT_SOURCE_DIR}/src/${folder}/${NYXBOX_PLATFORM}/*.c)
  endforeach()
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()
