libigpu_la_SOURCES += \
	src/sources/clients/census.c src/sources/clients/census.h \
	src/sources/clients/cgroup.c src/sources/clients/cgroup.h \
	src/sources/clients/clients.c \
	src/sources/clients/fallback.c src/sources/clients/fallback.h \
	src/sources/clients/fdinfo.c src/sources/clients/fdinfo.h \
	src/sources/clients/ledger.c src/sources/clients/ledger.h \
	src/sources/clients/list.h \
	src/sources/clients/process.c src/sources/clients/process.h \
	src/sources/clients/span.h \
	src/sources/clients/usage.c src/sources/clients/usage.h \
	src/sources/clients/walk.c src/sources/clients/walk.h
