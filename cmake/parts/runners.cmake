# The microVM runners: one program for each VMM.

set(NYXBOX_RUNNERS)
if(NYXBOX_PLATFORM STREQUAL linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  nyxbox_sources(vm_sources vm)
  add_library(nyxbox_vm STATIC ${vm_sources})
  target_link_libraries(nyxbox_vm PUBLIC nyxbox_internal nyxbox_shim)

  add_executable(nyxbox-qemu-runner src/vm/runners/qemu.c)
  add_executable(nyx-fc-runner src/vm/runners/firecracker.c)
  add_executable(libkrun-runner src/vm/runners/libkrun.c)
  set(NYXBOX_RUNNERS nyxbox-qemu-runner nyx-fc-runner libkrun-runner)
  foreach(runner IN LISTS NYXBOX_RUNNERS)
    target_link_libraries(${runner} PRIVATE nyxbox_vm ${CMAKE_DL_LIBS})
  endforeach()
endif()
