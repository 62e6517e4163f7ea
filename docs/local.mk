# The section 5 manual is configuration.md. The tarball carries it ready-made.
# A terminal has no font C, in which lowdown sets code.
MAINTAINERCLEANFILES = docs/collectd-intel_gpu.5
EXTRA_DIST += docs/collectd-intel_gpu.5
if HAVE_MANUAL
man5_MANS = docs/collectd-intel_gpu.5
endif

docs/collectd-intel_gpu.5: docs/configuration.md docs/manual.sed configure.ac
	$(AM_V_at)test -n "$(LOWDOWN)" || \
		{ echo "$@ needs lowdown: install it and configure again" >&2; exit 1; }
	$(AM_V_at)$(MKDIR_P) docs
	$(AM_V_GEN)sed -E -f $(srcdir)/docs/manual.sed $(srcdir)/docs/configuration.md | \
		$(LOWDOWN) -s -Tman --out-no-smarty -M title=COLLECTD-INTEL_GPU -M section=5 \
		-M source='$(PACKAGE_STRING)' -o $@
	$(AM_V_at)sed -i 's/\\fC/\\fB/g' $@
