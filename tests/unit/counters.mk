unit_tests += tests/unit/test_counters
# For tests/scenarios/test_lease.py.
check_PROGRAMS += tests/unit/hold_lease
