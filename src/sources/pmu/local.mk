libigpu_la_SOURCES += \
	src/sources/pmu/group.c src/sources/pmu/group.h \
	src/sources/pmu/i915.c \
	src/sources/pmu/pmu.c src/sources/pmu/pmu.h \
	src/sources/pmu/refusal.c src/sources/pmu/refusal.h \
	src/sources/pmu/report.c \
	src/sources/pmu/xe.c
