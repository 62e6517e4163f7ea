unit_tests += tests/unit/test_config tests/unit/test_family tests/unit/test_sink
