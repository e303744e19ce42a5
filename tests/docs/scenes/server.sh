# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# $server is a process that holds a morsel by a mapping alone, and has written to it.
mkfifo ready
morsel run --store /mnt/morsel python3 -Sc '
import mmap, signal
memory = mmap.mmap(-1, 64 << 20)
memory[:5] = b"hello"
open("ready", "w").close()
signal.pause()' </dev/null >/dev/null 2>&1 3>&- &
server=$!
trap 'kill $server; wait' EXIT
cat ready
block
[ "$(head -c 5 /mnt/morsel/noon)" = hello ]
cmp /mnt/morsel/noon noon.img
