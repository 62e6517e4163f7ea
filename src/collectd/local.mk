if HAVE_COLLECTD
plugin_LTLIBRARIES = intel_gpu.la
intel_gpu_la_SOURCES = src/collectd/plugin.c
intel_gpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(COLLECTD_CPPFLAGS)
intel_gpu_la_LIBADD = libigpu.la
intel_gpu_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version \
	-export-symbols-regex '^module_register$$'

# collectd has no use for libtool's archive. Without it, libtool cannot uninstall.
install-data-hook:
	rm -f "$(DESTDIR)$(plugindir)/intel_gpu.la"
uninstall-local:
	rm -f "$(DESTDIR)$(plugindir)/intel_gpu.so"
endif
