libigpu_la_SOURCES += \
	src/sources/sensors/channels.c \
	src/sources/sensors/channels.h \
	src/sources/sensors/energy.c \
	src/sources/sensors/energy.h \
	src/sources/sensors/health.c \
	src/sources/sensors/hwmon.c \
	src/sources/sensors/memory.c \
	src/sources/sensors/pcie.c \
	src/sources/sensors/pcie_text.c \
	src/sources/sensors/pcie_text.h \
	src/sources/sensors/rapl.c \
	src/sources/sensors/regions.c \
	src/sources/sensors/regions.h \
	src/sources/sensors/render.c \
	src/sources/sensors/render.h \
	src/sources/sensors/uevent.c \
	src/sources/sensors/uevent.h \
	src/sources/sensors/watch.c \
	src/sources/sensors/watch.h
