# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What every script under tools/ shares: the cache and progress messages.

# Downloads and kernels live outside the checkout, so clones share them.
CACHE=${MORSELFS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/morselfs}
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Run a command with its output in a log, and show the log only on failure.
quietly() {
	local log

	log=$(mktemp)
	if ! "$@" >"$log" 2>&1; then
		tail -n 40 "$log" >&2
		rm -f "$log"
		die "failed: $*"
	fi
	rm -f "$log"
}

as_root() {
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "'$*' needs root and there is no sudo; run it as root, then try again"
	fi
}

apt_update() {
	command -v apt-get >/dev/null ||
		die "the set-up needs Debian 12 or later; elsewhere, see docs/testing.md"
	say "Updating the package lists"
	# One unreachable third-party source must not stop us.
	as_root apt-get update -qq >&2 || true
}

# Serialise with other checkouts that fill the same part of the cache.
lock_cache() {
	mkdir -p "$CACHE"
	exec 9>"$CACHE/$1.lock"
	flock 9
}

# cached NAME COMMAND...: print the directory NAME of the cache. If that is not complete, first
# run the command in it.
cached() (
	set -e
	dir=$CACHE/$1
	if [ ! -e "$dir/.complete" ]; then
		lock_cache "$1"
		if [ ! -e "$dir/.complete" ]; then
			rm -rf "$dir"
			mkdir -p "$dir"
			cd "$dir"
			"${@:2}" >&2
			touch .complete
		fi
	fi
	echo "$dir"
)
