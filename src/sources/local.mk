# One row for each source. The file NAME.c defines igpu_NAME_source.
source_table = \
	src/sources/runtime_pm.c \
	src/sources/residency.c \
	src/sources/pmu/pmu.c \
	src/collect/load_figures.c \
	src/collect/sleep_figures.c \
	src/sources/inventory.c \
	src/sources/clocks.c \
	src/sources/hwmon/hwmon.c \
	src/sources/rapl.c \
	src/sources/vram.c \
	src/sources/pcie.c \
	src/sources/pmt/pmt.c \
	src/collect/of_peak.c \
	src/sources/ras.c \
	src/sources/faults/faults.c \
	src/collect/hang_count.c \
	src/collect/fault_totals.c \
	src/sources/counters.c \
	src/sources/clients/clients.c

nodist_libigpu_la_SOURCES = source_table.c
CLEANFILES += source_table.c
source_table.c: Makefile
	$(AM_V_GEN)names=$$(basename -s .c $(source_table)) && { \
		echo '#include "sources/table.h"'; \
		printf 'extern const struct igpu_source igpu_%s_source;\n' $$names; \
		echo 'const struct igpu_source *const igpu_sources[] = {'; \
		printf '  &igpu_%s_source,\n' $$names; \
		echo '  NULL};'; } >$@

libigpu_la_SOURCES += $(source_table)
libigpu_la_SOURCES += \
	src/sources/clients/account.c src/sources/clients/account.h \
	src/sources/clients/bill.c src/sources/clients/bill.h \
	src/sources/clients/billing.c src/sources/clients/billing.h \
	src/sources/clients/charging.c src/sources/clients/charging.h \
	src/sources/clients/claims.c src/sources/clients/claims.h \
	src/sources/clients/energy_split.c src/sources/clients/energy_split.h \
	src/sources/clients/held_energy.c src/sources/clients/held_energy.h \
	src/sources/clients/identity.c src/sources/clients/identity.h \
	src/sources/clients/name_cache.c src/sources/clients/name_cache.h \
	src/sources/clients/owner.c src/sources/clients/owner.h \
	src/sources/clients/owner_series.c src/sources/clients/owner_series.h \
	src/sources/clients/owner_table.c src/sources/clients/owner_table.h \
	src/sources/clients/resume.c src/sources/clients/resume.h \
	src/sources/clients/slice_meter.c src/sources/clients/slice_meter.h \
	src/sources/clients/tracker.c src/sources/clients/tracker.h \
	src/sources/clients/usage.c src/sources/clients/usage.h \
	src/sources/faults/resets.c src/sources/faults/resets.h \
	src/sources/hwmon/channels.c src/sources/hwmon/channels.h \
	src/sources/pmt/layout.c src/sources/pmt/layout.h \
	src/sources/pmu/counts.c src/sources/pmu/counts.h \
	src/sources/pmu/events.c src/sources/pmu/events.h \
	src/sources/pmu/last_work.c src/sources/pmu/last_work.h \
	src/sources/reports.h \
	src/sources/source.h \
	src/sources/table.h
