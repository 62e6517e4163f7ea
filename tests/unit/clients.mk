unit_tests += tests/unit/test_clients
