libigpu_la_SOURCES += \
	src/sources/sysfs/gt.c \
	src/sources/sysfs/sleep.c
