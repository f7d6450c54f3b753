#!/usr/bin/env bash
# Nothing in the committed baseline of the ABI has gone or changed.
set -euo pipefail
cd "$(dirname "$0")/../.."
/usr/bin/python3 scripts/abi.py check "${NYXBOX_BUILD:-build}/libnyxbox.so"
