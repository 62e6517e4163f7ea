# One cmocka program per line of check_PROGRAMS; each is built from its own .c file.
if CMOCKA
LDADD = libigpu.la $(CMOCKA_LIBS)
unit_tests =
include tests/unit/core.mk
include tests/unit/load.mk
include tests/unit/sensors.mk
include tests/unit/counters.mk
include tests/unit/clients.mk
include tests/unit/cli.mk
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
endif
