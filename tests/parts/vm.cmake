# A guest's init that can break its machine. Like the real one, it must be static.

if(TARGET nyxbox-qemu-runner AND NOT NYXBOX_SANITIZE)
  add_executable(faulty-init vm/faulty_init.c)
  target_link_libraries(faulty-init PRIVATE nyxbox_shim)
  nyxbox_link_statically(faulty-init)
endif()
