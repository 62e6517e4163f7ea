libigpu_la_SOURCES += \
	src/sources/sysfs/gt.c \
	src/sources/sysfs/idle.c \
	src/sources/sysfs/sleep.c \
	src/sources/sysfs/units.c src/sources/sysfs/units.h \
	src/sources/sysfs/wake.c
