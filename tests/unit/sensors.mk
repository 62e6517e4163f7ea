unit_tests += tests/unit/test_energy tests/unit/test_sensor_parsers
