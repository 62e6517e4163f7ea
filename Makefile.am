ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(HARDEN_CPPFLAGS) \
	-I$(srcdir)/src $(LIBDRM_CFLAGS) $(SQLITE_CFLAGS) \
	-DIGPU_LIBEXEC='"$(pkglibexecdir)"'
AM_CFLAGS = -std=gnu11 -pthread -fPIC -fvisibility=hidden \
	$(WARN_CFLAGS) $(HARDEN_CFLAGS)
AM_LDFLAGS = $(HARDEN_LDFLAGS)

# Each folder's local.mk adds to these.
bin_PROGRAMS =
pkglibexec_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE pyproject.toml .clang-format .clang-tidy \
	Containerfile .dockerignore \
	debian/changelog debian/clean debian/control debian/copyright debian/rules \
	debian/source/format \
	debian/collectd-intel-gpu.install debian/collectd-intel-gpu.postinst \
	debian/collectd-intel-gpu.prerm debian/collectd-intel-gpu.triggers \
	debian/intel-gpu-metrics.docs debian/intel-gpu-metrics.install \
	debian/intel-gpu-metrics.lintian-overrides \
	debian/intel-gpu-metrics.postinst debian/intel-gpu-metrics.prerm

# The core that the plugin, the sampler and the command share.
noinst_LTLIBRARIES = libigpu.la
libigpu_la_SOURCES =
# Of libdrm only the headers are used: see src/device/render.c.
libigpu_la_LIBADD = -lm

include src/base/local.mk
include src/linux/local.mk
include src/device/local.mk
include src/model/local.mk
include src/counters/local.mk
include src/ledger/local.mk
include src/sources/local.mk
include src/collect/local.mk
include src/collectd/local.mk
include src/sampler/local.mk
include src/selftest/local.mk
include src/cli/local.mk
include src/setup/local.mk
include conf/local.mk
include docs/local.mk
include tests/unit/local.mk
include tests/harness/local.mk
include tests/guest/local.mk
include tests/sim/local.mk
include tests/sim/ze/local.mk
include bench/local.mk
include bench/clients/local.mk

test-programs: $(check_PROGRAMS) $(check_LTLIBRARIES)
.PHONY: test-programs

# Fails every call of the product in turn, under sanitizers, in a build of its own.
check-faults:
	IGPU_BUILD=$(abs_builddir) $(srcdir)/scripts/test-sanitizers --all-faults
.PHONY: check-faults

# These folders are shipped whole, less what building and testing leave there.
# Not `bench` itself: make would take that for the target, and run it.
EXTRA_DIST += bench/clients bench/cost bench/fleet
EXTRA_DIST += .ci conf dashboards deploy docs rpm scripts tests
dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .libs \
		-o -name .dirstamp -o -name '*.o' -o -name '*.lo' -o -name '*.la' \
		-o -name '*.log' -o -name '*.trs' \) -prune -exec rm -rf {} +
	cd $(distdir) && rm -f $(check_PROGRAMS)

uninstall-hook:
	for folder in "$(DESTDIR)$(pkgdatadir)" "$(DESTDIR)$(pkglibexecdir)"; do \
		test ! -d "$$folder" || find "$$folder" -type d -empty -delete; \
	done

# What scripts/lint gives to clang-tidy.
lint-flags:
	@echo $(AM_CPPFLAGS) $(COLLECTD_CPPFLAGS) $(LEVEL_ZERO_CFLAGS) \
		-std=gnu11 -O2
.PHONY: lint-flags
