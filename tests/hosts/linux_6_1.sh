#!/bin/sh
# Usage: linux_6_1.sh PYTHON
# What test_linux_6_1.py runs on the emulated host. Never run it elsewhere: it rearranges cgroups.
set -eu
[ "$(cat /run/nyxbox-emulated-host)" = yes ]
python=$1
delegated=/sys/fs/cgroup/delegated

# What systemd's Delegate=yes does: the user gets a subtree, and the caller sits in a leaf of it.
mkdir -p $delegated/caller
for cgroup in /sys/fs/cgroup $delegated; do
    echo '+memory +pids +cpu' >"$cgroup"/cgroup.subtree_control
done
chown -R nobody $delegated
echo $$ >$delegated/caller/cgroup.procs

# Emulation is some twenty times slower, so these are the cases in which an older kernel can differ.
# The tiers' cases make every containment check, many to a sandbox.
chosen='on_linux_6_1 or core or test_snapshots'
chosen="$chosen or (every_check or still_works) and (this-host or mounts-refused)"
chosen="$chosen or test_linux and (sctp or vsock or tiocsti)"
exec "$python" -m pytest -q --tb=short --assert=plain -p no:xdist --backends birdcage \
    -m 'not slow' -k "$chosen" tests/hosts/on_linux_6_1.py tests/containment tests/behaviour
