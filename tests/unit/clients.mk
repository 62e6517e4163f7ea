unit_tests += tests/unit/test_clients
unit_tests += tests/unit/test_usage
