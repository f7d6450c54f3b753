nyxbox_sources(remote_sources shim/remote)
target_sources(nyxbox_shim PRIVATE ${remote_sources})
