if HAVE_COLLECTD
check_LTLIBRARIES += tests/harness/tap.la
endif
tests_harness_tap_la_SOURCES = tests/harness/tap.c tests/sim/link.c
tests_harness_tap_la_CPPFLAGS = -D_GNU_SOURCE $(COLLECTD_CPPFLAGS)
tests_harness_tap_la_LDFLAGS = -module -avoid-version -rpath /nowhere -Wl,-z,nodelete

# Thirty simulated days, in a build that scripts/build has made.
soak:
	IGPU_BUILD=$(abs_builddir) $(abs_srcdir)/scripts/scenarios -q -s -m extended \
		tests/scenarios/test_soak.py
.PHONY: soak

check_LTLIBRARIES += tests/harness/meter.la
tests_harness_meter_la_SOURCES = tests/harness/meter.c
tests_harness_meter_la_CPPFLAGS = -D_GNU_SOURCE
tests_harness_meter_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_harness_meter_la_LIBADD = -ldl
