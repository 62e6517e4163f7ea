plugin_LTLIBRARIES = intel_gpu.la
intel_gpu_la_SOURCES = src/collectd/plugin.c
intel_gpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(COLLECTD_CPPFLAGS)
intel_gpu_la_LIBADD = libigpu.la
intel_gpu_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version \
	-export-symbols-regex '^module_register$$'
