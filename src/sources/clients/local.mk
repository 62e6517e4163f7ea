libigpu_la_SOURCES += \
	src/sources/clients/clients.c
