#!/bin/sh
# Usage: build.sh FOLDER JOBS [CMAKE_FLAG...]
set -eu

# Under `sudo make install`, build as the checkout's owner. Root's files would break the next build.
if [ "$(id -u)" = 0 ] && [ "${SUDO_UID:-0}" != 0 ] &&
    [ -n "$(find "$0" -user "$SUDO_UID")" ] &&
    { [ ! -e "$1" ] || [ -n "$(find "$1/." -prune -user "$SUDO_UID")" ]; }; then
    exec sudo -u "#$SUDO_UID" env "PATH=$PATH" "$0" "$@"
fi
folder=$1 jobs=$2
shift 2

if ! command -v cmake >/dev/null; then
    echo "nyxbox is built with CMake. On Debian or Ubuntu, run 'make deps' first." >&2
    exit 1
fi
if [ ! -f "$folder/CMakeCache.txt" ] && [ -z "${CMAKE_GENERATOR-}" ] &&
    command -v ninja >/dev/null; then
    export CMAKE_GENERATOR=Ninja
fi
cmake -S "$(dirname "$0")/.." -B "$folder" --log-level=WARNING "$@"
# The inner build has its own job count, and no use for the job server of a calling make.
MAKEFLAGS=--no-print-directory exec cmake --build "$folder" --parallel "$jobs"
