# The parts that unit tests, fuzzers and benchmarks link too.
noinst_LTLIBRARIES += libigpucli.la
libigpucli_la_SOURCES = \
	src/cli/collectd_conf/daemon.c src/cli/collectd_conf/daemon.h \
	src/cli/collectd_conf/parser.c src/cli/collectd_conf/parser.h \
	src/cli/collectd_conf/plugin_dir.c src/cli/collectd_conf/plugin_dir.h \
	src/cli/collectd_conf/scanner.c src/cli/collectd_conf/scanner.h \
	src/cli/doctor/distribution.c src/cli/doctor/distribution.h \
	src/cli/doctor/status_reader.c src/cli/doctor/status_reader.h \
	src/cli/record/columns.h \
	src/cli/record/recording.c src/cli/record/recording.h \
	src/cli/report/advice.c src/cli/report/advice.h \
	src/cli/report/binding.c src/cli/report/binding.h \
	src/cli/report/facts.c src/cli/report/facts.h \
	src/cli/report/figures.c src/cli/report/figures.h \
	src/cli/report/phases.c src/cli/report/phases.h \
	src/cli/report/programs.c src/cli/report/programs.h \
	src/cli/report/reading.h \
	src/cli/report/rows.c src/cli/report/rows.h \
	src/cli/report/rules.c src/cli/report/rules.h \
	src/cli/report/run.c src/cli/report/run.h \
	src/cli/report/table.c src/cli/report/table.h \
	src/cli/report/totals.c src/cli/report/totals.h \
	src/cli/report/trace_clock.c src/cli/report/trace_clock.h \
	src/cli/report/verdict.c src/cli/report/verdict.h \
	src/cli/ui/anonymous.c src/cli/ui/anonymous.h \
	src/cli/ui/characters.c src/cli/ui/characters.h \
	src/cli/ui/number.c src/cli/ui/number.h

bin_PROGRAMS += intel-gpu-metrics
intel_gpu_metrics_SOURCES = \
	src/cli/caller.c src/cli/caller.h \
	src/cli/child.c src/cli/child.h \
	src/cli/collectd_conf/defaults.c src/cli/collectd_conf/defaults.h \
	src/cli/collectd_conf/file.c src/cli/collectd_conf/file.h \
	src/cli/collectd_conf/types_db.c src/cli/collectd_conf/types_db.h \
	src/cli/command.h \
	src/cli/descriptors.c src/cli/descriptors.h \
	src/cli/doctor/card.h \
	src/cli/doctor/card_errors.c \
	src/cli/doctor/card_sensors.c \
	src/cli/doctor/card_sleep.c \
	src/cli/doctor/counter_series.c src/cli/doctor/counter_series.h \
	src/cli/doctor/counters.c src/cli/doctor/counters.h \
	src/cli/doctor/doctor.c \
	src/cli/doctor/hazards.c src/cli/doctor/hazards.h \
	src/cli/doctor/host.c src/cli/doctor/host.h \
	src/cli/doctor/install_steps.c src/cli/doctor/install_steps.h \
	src/cli/doctor/leftover_hooks.c src/cli/doctor/leftover_hooks.h \
	src/cli/doctor/libraries.c src/cli/doctor/libraries.h \
	src/cli/doctor/monitoring.c src/cli/doctor/monitoring.h \
	src/cli/doctor/node.c src/cli/doctor/node.h \
	src/cli/doctor/rrd_files.c src/cli/doctor/rrd_files.h \
	src/cli/doctor/running.c src/cli/doctor/running.h \
	src/cli/doctor/settings.c src/cli/doctor/settings.h \
	src/cli/doctor/sources.c src/cli/doctor/sources.h \
	src/cli/doctor/user.c src/cli/doctor/user.h \
	src/cli/export/batch.c src/cli/export/batch.h \
	src/cli/export/destination.c src/cli/export/destination.h \
	src/cli/export/export.c \
	src/cli/gpus.c src/cli/gpus.h \
	src/cli/holders.c src/cli/holders.h \
	src/cli/keeper.c src/cli/keeper.h \
	src/cli/list.c \
	src/cli/main.c \
	src/cli/options.c src/cli/options.h \
	src/cli/output_file.c src/cli/output_file.h \
	src/cli/pause.c \
	src/cli/release.c \
	src/cli/record/counts.c src/cli/record/counts.h \
	src/cli/record/gpu_rows.c src/cli/record/gpu_rows.h \
	src/cli/record/kernel_read.h \
	src/cli/record/late_work.c src/cli/record/late_work.h \
	src/cli/record/readings.c src/cli/record/readings.h \
	src/cli/record/record.c \
	src/cli/record/row_source.c src/cli/record/row_source.h \
	src/cli/record/session.c src/cli/record/session.h \
	src/cli/record/summary.c src/cli/record/summary.h \
	src/cli/record/timeline.c src/cli/record/timeline.h \
	src/cli/report/answer.c src/cli/report/answer.h \
	src/cli/report/document.c src/cli/report/document.h \
	src/cli/report/report.c \
	src/cli/report/subject.c src/cli/report/subject.h \
	src/cli/report/text.c src/cli/report/text.h \
	src/cli/report/trace.c src/cli/report/trace.h \
	src/cli/report/tracks.h \
	src/cli/report/warnings.c src/cli/report/warnings.h \
	src/cli/rrd/heartbeat.c src/cli/rrd/heartbeat.h \
	src/cli/selftest/selftest.c \
	src/cli/selftest/verdict.c src/cli/selftest/verdict.h \
	src/cli/snapshot.c src/cli/snapshot.h \
	src/cli/ui/findings.c src/cli/ui/findings.h \
	src/cli/ui/json.c src/cli/ui/json.h \
	src/cli/ui/sudo.c src/cli/ui/sudo.h \
	src/cli/ui/terminal.c src/cli/ui/terminal.h \
	src/cli/usage/ledger_file.c src/cli/usage/ledger_file.h \
	src/cli/usage/ledgers.c src/cli/usage/ledgers.h \
	src/cli/usage/name_text.c src/cli/usage/name_text.h \
	src/cli/usage/print.c src/cli/usage/print.h \
	src/cli/usage/range.c src/cli/usage/range.h \
	src/cli/usage/sums.c src/cli/usage/sums.h \
	src/cli/usage/sync.c src/cli/usage/sync.h \
	src/cli/usage/usage.c \
	src/cli/watch/clients.c src/cli/watch/clients.h \
	src/cli/watch/controls.c src/cli/watch/controls.h \
	src/cli/watch/history.c src/cli/watch/history.h \
	src/cli/watch/layout.c src/cli/watch/layout.h \
	src/cli/watch/screen.c src/cli/watch/screen.h \
	src/cli/watch/view.c src/cli/watch/view.h \
	src/cli/watch/watch.c
intel_gpu_metrics_LDADD = libigpucli.la libigpu.la $(SQLITE_LIBS)
intel_gpu_metrics_LDFLAGS = $(AM_LDFLAGS) $(PIE_LDFLAGS)

if HAVE_COLLECTD
pkglibexec_PROGRAMS += intel-gpu-mend-rrd
endif
intel_gpu_mend_rrd_SOURCES = \
	src/cli/collectd_conf/defaults.c \
	src/cli/collectd_conf/file.c \
	src/cli/collectd_conf/types_db.c \
	src/cli/rrd/heartbeat.c \
	src/cli/rrd/mend.c \
	src/cli/ui/findings.c \
	src/cli/ui/json.c \
	src/cli/ui/sudo.c \
	src/cli/ui/terminal.c
intel_gpu_mend_rrd_LDADD = $(intel_gpu_metrics_LDADD)
intel_gpu_mend_rrd_LDFLAGS = $(intel_gpu_metrics_LDFLAGS)

# The page's lines, as strings for document.c.
BUILT_SOURCES = report_page.inc
CLEANFILES += report_page.inc
EXTRA_DIST += src/cli/report/page.html
report_page.inc: $(srcdir)/src/cli/report/page.html
	$(AM_V_GEN)sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n",/' $(srcdir)/src/cli/report/page.html >$@

dist_man1_MANS = docs/intel-gpu-metrics.1
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = src/cli/bash/intel-gpu-metrics
