libigpu_la_SOURCES += \
	src/collect/account.c src/collect/account.h \
	src/collect/class_work.c src/collect/class_work.h \
	src/collect/collector.c src/collect/collector.h \
	src/collect/device_use.c src/collect/device_use.h \
	src/collect/engine_work.c src/collect/engine_work.h \
	src/collect/evidence.c src/collect/evidence.h \
	src/collect/gt_time.c src/collect/gt_time.h \
	src/collect/pace.c src/collect/pace.h \
	src/collect/plan.c src/collect/plan.h \
	src/collect/sleep.c src/collect/sleep.h \
	src/collect/slice.h \
	src/collect/slot.c src/collect/slot.h \
	src/collect/status.c src/collect/status.h \
	src/collect/status_file.c src/collect/status_file.h \
	src/collect/status_writer.c src/collect/status_writer.h \
	src/collect/steps.c src/collect/steps.h \
	src/collect/worker.c src/collect/worker.h
