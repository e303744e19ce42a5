# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Making a guest of tools/vm look like a user's machine: no checkout and no module, but DKMS,
# the kernel's headers, udev and systemd.

# add_kernel RELEASE DIRECTORY: with one of Debian's modules. depmod would read them all for
# minutes, and DKMS takes a kernel that has none for removed.
add_kernel() {
	mkdir "/lib/modules/$1"
	touch "/lib/modules/$1"/modules.{order,builtin,builtin.modinfo}
	ln -s "$2/build" "/lib/modules/$1/"
	find "$2/lib/modules/" -name '*.ko*' -exec cp {} "/lib/modules/$1/" ';' -quit
	cp "$2/build/.config" "/boot/config-$1"
	depmod "$1"
}

# prepare_machine CHECKOUT KERNEL
prepare_machine() {
	local directory

	umount /mnt/morsel
	rmmod morselfs
	rmdir /mnt/morsel
	PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

	# What the host has set up for itself stays out.
	for directory in "$1" /lib/modules /boot /etc/{systemd/system,modules-load.d,udev/rules.d} \
		/etc/{apt,dpkg/dpkg.cfg.d,kernel,dkms} /var/lib/apt/lists; do
		mkdir -p "$directory"
		mount -t tmpfs hidden "$directory"
	done
	: >/etc/fstab
	rm -f /var/lib/man-db/auto-update
	mkdir /etc/apt/{apt.conf,preferences,sources.list}.d
	echo 'APT::Get::Assume-Yes "true"; Dpkg::Use-Pty "false";' >/etc/apt/apt.conf
	export DEBIAN_FRONTEND=noninteractive
	# The guest is root already.
	ln -sf /usr/bin/env /usr/local/bin/sudo

	add_kernel "$(uname -r)" "$2"
	mkdir -p /var/lib/dkms /etc/dkms/framework.conf.d
	# The compiler's cache knows the objects by this path.
	mount --bind dkms /var/lib/dkms
	echo "dkms_tree=$PWD/dkms" >/etc/dkms/framework.conf.d/tree.conf
	dpkg --install dkms-debs/*.deb

	# Their files are enough, and their scripts are slow.
	tar -C / -xf boot.tar --keep-directory-symlink
	cat >/etc/systemd/system/early.target <<-'END'
		[Unit]
		DefaultDependencies=no
		Wants=local-fs.target systemd-modules-load.service systemd-udevd.service
		After=local-fs.target systemd-modules-load.service systemd-udevd.service
	END
}

# Run a command among systemd's processes and mounts, if it has been booted.
inside() {
	if [ -n "${init-}" ]; then
		nsenter --target "$init" --mount --pid --wd="$PWD" "$@"
	else
		"$@"
	fi
}

# The early part of a boot, with systemd as the first process of a namespace.
boot() {
	container=other unshare --pid --fork --mount-proc --propagation shared \
		/lib/systemd/systemd --unit=early.target &
	namespace=$!
	for _ in {1..120}; do
		sleep 1
		read -r init <"/proc/$namespace/task/$namespace/children" || true
		if inside systemctl --quiet is-active early.target 2>/dev/null; then
			return
		fi
	done
	inside systemctl list-jobs
	return 1
}

# Its mounts go with it, a moment later.
halt() {
	kill -KILL "$init"
	wait "$namespace" || true
	init=''
	rm -rf /run/systemd /run/udev
	for _ in {1..30}; do
		[ -d /sys/module/morselfs ] || return 0
		rmmod morselfs 2>/dev/null || sleep 1
	done
	return 1
}
