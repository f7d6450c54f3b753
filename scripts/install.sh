#!/bin/sh
# Usage: install.sh FOLDER [PREFIX]
# Installs a finished build. DESTDIR, in the environment, stages it.
set -eu
folder=$1
manifest=$folder/install_manifest.txt

# An earlier `sudo make install` may have left it, and CMake fails if it cannot write it.
rm -f "$manifest"
cmake --install "$folder" ${2:+--prefix "$2"}
# The loader finds a library in /usr/local/lib only through its cache.
if [ -z "${DESTDIR-}" ] && [ "$(id -u)" = 0 ] && [ "$(uname)" = Linux ]; then
    PATH=$PATH:/sbin ldconfig || echo "install: ldconfig failed, so run it before linking" >&2
fi
