libigpu_la_SOURCES += \
	src/sources/pmu/pmu.c
