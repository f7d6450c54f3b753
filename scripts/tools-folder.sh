#!/bin/sh
# Prints where the tools from conda-forge live. Root's are where an ordinary user can run them too.
if [ -n "${NYXBOX_TOOLS-}" ]; then
    echo "$NYXBOX_TOOLS"
elif [ "$(id -u)" = 0 ]; then
    echo /var/cache/nyxbox-tools
else
    echo "${XDG_CACHE_HOME:-$HOME/.cache}/nyxbox-tools"
fi
