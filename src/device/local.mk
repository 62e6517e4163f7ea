libigpu_la_SOURCES += \
	src/device/client_folders.c src/device/client_folders.h \
	src/device/device.c src/device/device.h \
	src/device/discovery.c src/device/discovery.h \
	src/device/driver.c src/device/driver.h \
	src/device/error_counters.c src/device/error_counters.h \
	src/device/family.c src/device/family.h \
	src/device/functions.c src/device/functions.h \
	src/device/gt.c src/device/gt.h \
	src/device/guard.c src/device/guard.h \
	src/device/guard_files.c src/device/guard_files.h \
	src/device/guard_writers.c src/device/guard_writers.h \
	src/device/handover.c src/device/handover.h \
	src/device/i915.c \
	src/device/i915_pmu.c \
	src/device/inventory.c src/device/inventory.h \
	src/device/model_name.c src/device/model_name.h \
	src/device/peak_memory.c src/device/peak_memory.h \
	src/device/pmu.c src/device/pmu.h \
	src/device/release.c src/device/release.h \
	src/device/render.c src/device/render.h \
	src/device/vram.c src/device/vram.h \
	src/device/xe.c \
	src/device/xe_pmu.c
