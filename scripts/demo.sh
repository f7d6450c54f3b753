#!/bin/sh
# Usage: demo.sh NYXBOX
# Builds a small C project in the sandbox. Its Makefile also tries to read a key that lies outside.
set -eu
nyxbox=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
unset MAKEFLAGS MAKELEVEL

show() {
    printf '\n$ nyxbox %s\n' "$*"
    "$nyxbox" "$@"
}

fail() {
    echo "demo: $*" >&2
    exit 1
}

mkdir "$top/project"
cd "$top/project"
echo 'a made-up deploy key' >../deploy-key
cat >hello.c <<'END'
#include <stdio.h>
int main(void) { return puts("hello from the sandbox") < 0; }
END
printf 'test: hello\n\t./hello | tee report.txt\nsteal:\n\tcat ../deploy-key\n' >Makefile

echo 'Allowed: compile and run a project, on a snapshot, and bring back one file.'
show run --snapshot --capture report.txt --json -- make -s test
[ ! -e hello ] || fail 'the snapshot leaked into the project'
echo "The project still holds only:" *

printf '\nDenied: the same Makefile reads a key outside the project.\n'
if show run -- make -s steal; then
    fail 'the key was readable'
fi

printf '\nGranted: the same command, with that one file allowed.\n'
show run --allow-read ../deploy-key -- make -s steal
