# SPDX-License-Identifier: MIT
# What fits morselfs into a system: completion, DKMS, udev, systemd, and Debian's packages.

COMPLETION_DIR = $(INSTALL_ROOT)/share/bash-completion/completions
# DKMS looks nowhere else, whatever the prefix.
DKMS_DIR = '$(DESTDIR)/usr/src/morselfs-$(VERSION)'

# run_uninstall(TARGET)
run_uninstall = $(if $(filter /%,$(firstword $(PREFIX))),dist/uninstall '$(DESTDIR)' $(1), \
	$(error PREFIX=$(PREFIX) is relative; to uninstall, give its absolute path))

.PHONY: install-completion install-dkms uninstall uninstall-dkms deb

install: install-completion
install-completion:
	echo '  INSTALL completion in' $(INSTALL_ROOT)
	install -D -m 644 dist/completion.bash $(COMPLETION_DIR)/morsel
	ln -sf morsel $(COMPLETION_DIR)/mkfs.morselfs
	ln -sf morsel $(COMPLETION_DIR)/fsck.morselfs

install-dkms: ## Install the module's source for DKMS, and its udev rules
	echo "  INSTALL the module's source in" $(DKMS_DIR)
	for file in $$(cd kernel && find . -name Kbuild -o -name '*.[ch]' ! -name '*.mod.c' \
			-o -path './compat/*'); do \
		install -D -m 644 kernel/$$file $(DKMS_DIR)/$$file || exit; \
	done
	install -D -m 644 -t $(DKMS_DIR)/linux include/linux/morselfs.h
	sed 's/@VERSION@/$(VERSION)/' dist/dkms.conf | install -m 644 /dev/stdin $(DKMS_DIR)/dkms.conf
	install -D -m 644 -t $(INSTALL_ROOT)/lib/udev/rules.d dist/*.rules
	install -D -m 644 -t $(INSTALL_ROOT)/lib/modules-load.d dist/morselfs.conf

uninstall: ## Remove what `make install` has put under PREFIX
	echo '  REMOVE  morselfs from' $(INSTALL_ROOT)
	$(call run_uninstall,install)

uninstall-dkms:
	echo '  REMOVE ' $(DKMS_DIR)
	$(call run_uninstall,install-dkms)

deb: setup-deb ## Build Debian packages in build/deb, and check them with lintian
	dist/build-deb $(VERSION) build/deb
