if HAVE_COLLECTD
sbin_SCRIPTS = collectd-intel-gpu-setup
dist_man8_MANS = docs/collectd-intel-gpu-setup.8
endif
EXTRA_DIST += src/setup/setup.sh
CLEANFILES += collectd-intel-gpu-setup

collectd-intel-gpu-setup: src/setup/setup.sh Makefile
	$(AM_V_GEN)sed -e 's|[@]pkgdatadir@|$(pkgdatadir)|' \
		-e 's|[@]pkglibexecdir@|$(pkglibexecdir)|' $(srcdir)/src/setup/setup.sh >$@.new
	$(AM_V_at)chmod +x $@.new && mv $@.new $@
