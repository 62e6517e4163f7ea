libigpu_la_SOURCES += \
	src/collect/collector.c src/collect/collector.h \
	src/collect/device_load.c src/collect/device_load.h \
	src/collect/evidence.c src/collect/evidence.h \
	src/collect/load_choice.c src/collect/load_choice.h \
	src/collect/slot.c src/collect/slot.h \
	src/collect/status.c src/collect/status.h \
	src/collect/status_file.c src/collect/status_file.h \
	src/collect/status_writer.c src/collect/status_writer.h \
	src/collect/wake.c src/collect/wake.h \
	src/collect/work_total.h \
	src/collect/worker.c src/collect/worker.h
