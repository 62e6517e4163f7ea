libigpu_la_SOURCES += \
	src/sources/counters/counters.c \
	src/sources/counters/inbox.c src/sources/counters/inbox.h \
	src/sources/counters/lease.c src/sources/counters/lease.h \
	src/sources/counters/metric.c src/sources/counters/metric.h \
	src/sources/counters/portable.c src/sources/counters/portable.h \
	src/sources/counters/process.c src/sources/counters/process.h \
	src/sources/counters/publish.c src/sources/counters/publish.h \
	src/sources/counters/sampler.c src/sources/counters/sampler.h \
	src/sources/counters/stream.c src/sources/counters/stream.h \
	src/sources/counters/stuck.c src/sources/counters/stuck.h \
	src/sources/counters/summer.c src/sources/counters/summer.h \
	src/sources/counters/trial.h \
	src/sources/counters/wire.c src/sources/counters/wire.h
