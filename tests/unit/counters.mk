unit_tests += tests/unit/test_counters
# For tests/scenarios/test_lease.py.
check_PROGRAMS += tests/unit/hold_lease

unit_tests += tests/unit/test_plain_build
tests_unit_test_plain_build_SOURCES = tests/unit/test_plain_build.c \
	tests/unit/plain/igpu_config.h src/sources/counters/sampler.c
tests_unit_test_plain_build_CPPFLAGS = -iquote $(srcdir)/tests/unit/plain $(AM_CPPFLAGS)
