# Each cmocka program is built from the .c file of its name.
if CMOCKA
LDADD = libigpu.la $(CMOCKA_LIBS)
unit_tests = \
	tests/unit/test_clients \
	tests/unit/test_conf_parser \
	tests/unit/test_config \
	tests/unit/test_counters \
	tests/unit/test_energy \
	tests/unit/test_family \
	tests/unit/test_held_energy \
	tests/unit/test_ledger \
	tests/unit/test_number \
	tests/unit/test_proc_table \
	tests/unit/test_plain_build \
	tests/unit/test_sensor_parsers \
	tests/unit/test_sink \
	tests/unit/test_task_runner \
	tests/unit/test_usage
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)

tests_unit_test_conf_parser_LDADD = libigpucli.la $(LDADD)
tests_unit_test_ledger_LDADD = $(LDADD) $(SQLITE_LIBS)
tests_unit_test_number_LDADD = libigpucli.la $(LDADD)
tests_unit_test_plain_build_SOURCES = tests/unit/test_plain_build.c \
	tests/unit/plain/igpu_config.h src/counters/sampler.c
tests_unit_test_plain_build_CPPFLAGS = -iquote $(srcdir)/tests/unit/plain $(AM_CPPFLAGS)

# For test_lease.py and test_manual.py in tests/scenarios.
check_PROGRAMS += tests/unit/hold_lease tests/unit/is_default
endif

# For test_guard.py in tests/scenarios, and test_unbind.py in tests/guest.
check_PROGRAMS += tests/unit/hold_guard
tests_unit_hold_guard_LDADD = libigpu.la

# For test_real_driver.py in tests/scenarios, and test_counters.py in tests/guest.
if HAVE_LEVEL_ZERO
check_PROGRAMS += tests/unit/rotate tests/unit/sysman_traffic
tests_unit_rotate_CPPFLAGS = $(libigpuze_la_CPPFLAGS)
tests_unit_rotate_LDADD = $(intel_gpu_sampler_LDADD)
tests_unit_sysman_traffic_CPPFLAGS = $(libigpuze_la_CPPFLAGS)
tests_unit_sysman_traffic_LDADD = libigpu.la $(LEVEL_ZERO_LIBS) -ldl
endif
