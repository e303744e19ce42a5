# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Debian's archive beyond what this machine's own sources name. Needs common.sh.

KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

host_suite() {
	# shellcheck source=/dev/null
	(. /etc/os-release && echo "${VERSION_CODENAME-}")
}

# Where this machine gets the archive with the label $1: Debian or Debian-Security.
mirror() {
	local uri

	# shellcheck disable=SC2016
	uri=$(env -u APT_CONFIG apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p)
	[ -n "$uri" ] || die "apt has no source with the label $1; enable that archive"
	echo "$uri"
}

# Have apt-get and apt-cache see only suite $1, with their state in the directory $2. That of
# the host comes with its security updates.
use_suite() {
	local suite=$1 state=$2 sources

	apt_update
	[ "$1" != host ] || suite=$(host_suite)
	sources=("$(mirror Debian) $suite")
	[ "$1" != host ] || sources+=("$(mirror Debian-Security) $suite-security")
	mkdir -p "$state/lists/partial"
	{
		printf "deb [signed-by=$KEYRING] %s main\n" "${sources[@]}"
		printf "deb-src [signed-by=$KEYRING] %s main\n" "${sources[@]}"
	} >"$state/sources.list"
	cat >"$state/apt.conf" <<END
Dir::State::Lists "$state/lists";
Dir::State::status "/dev/null";
Dir::Cache "$state";
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "/dev/null";
END
	export APT_CONFIG=$state/apt.conf
	quietly apt-get update --error-on=any
}
