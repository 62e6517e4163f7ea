unit_tests += tests/unit/test_number tests/unit/test_conf_parser
tests_unit_test_number_LDADD = libigpucli.la $(LDADD)
tests_unit_test_conf_parser_LDADD = libigpucli.la $(LDADD)
