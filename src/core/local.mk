libigpu_la_SOURCES += \
	src/core/activity.h \
	src/core/argument.c src/core/argument.h \
	src/core/backoff.h \
	src/core/base.h \
	src/core/collector.c src/core/collector.h \
	src/core/complaint.c src/core/complaint.h \
	src/core/config.c src/core/config.h \
	src/core/config_keys.c src/core/config_keys.h \
	src/core/errands.c src/core/errands.h \
	src/core/error.c src/core/error.h \
	src/core/output.h \
	src/core/privilege.c src/core/privilege.h \
	src/core/selector.c src/core/selector.h \
	src/core/series.c src/core/series.h \
	src/core/sink.c src/core/sink.h \
	src/core/slot.c src/core/slot.h \
	src/core/source.h \
	src/core/text.c src/core/text.h \
	src/core/thread.c src/core/thread.h \
	src/core/values.c src/core/values.h \
	src/core/worker.c src/core/worker.h
