libigpu_la_SOURCES += \
	src/device/address.c src/device/address.h \
	src/device/device.c src/device/device.h \
	src/device/discovery.c src/device/discovery.h \
	src/device/family.c src/device/family.h \
	src/device/files.c src/device/files.h \
	src/device/kept.c src/device/kept.h
