libigpu_la_SOURCES += \
	src/sources/sensors/health.c \
	src/sources/sensors/hwmon.c \
	src/sources/sensors/memory.c \
	src/sources/sensors/pcie.c \
	src/sources/sensors/rapl.c
