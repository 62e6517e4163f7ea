libigpu_la_SOURCES += \
	src/sources/counters/counters.c
