libigpu_la_SOURCES += \
	src/sources/sources.c src/sources/sources.h
include src/sources/pmu/local.mk
include src/sources/sysfs/local.mk
include src/sources/sensors/local.mk
include src/sources/counters/local.mk
include src/sources/clients/local.mk
