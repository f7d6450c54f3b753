set(NYXBOX_SANITIZER_LOGS "" CACHE PATH "The folder where a sanitized shim leaves its reports")

if(NYXBOX_SANITIZE AND NYXBOX_SANITIZER_LOGS)
  add_library(sanitizer_log OBJECT support/sanitizer_log.c)
  target_compile_definitions(sanitizer_log PRIVATE SANITIZER_LOGS="${NYXBOX_SANITIZER_LOGS}")
  target_link_libraries(nyxbox-shim PRIVATE sanitizer_log)
endif()
