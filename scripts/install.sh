#!/bin/sh
# Usage: install.sh FOLDER [PREFIX]
# Installs a finished build. DESTDIR, in the environment, stages it.
set -eu
folder=$1

cmake --install "$folder" ${2:+--prefix "$2"}
# Every install and package rewrites CMake's list, and fails if sudo has left it as root's.
if [ -z "${DESTDIR-}" ]; then
    mv -f "$folder/install_manifest.txt" "$folder/installed-files.txt"
else
    rm -f "$folder/install_manifest.txt"
fi
# The loader finds a library in /usr/local/lib only through its cache.
if [ -z "${DESTDIR-}" ] && [ "$(id -u)" = 0 ] && [ "$(uname)" = Linux ]; then
    PATH=$PATH:/sbin ldconfig || echo "install: ldconfig failed, so run it before linking" >&2
fi
