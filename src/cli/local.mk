# The parts that unit tests, fuzzers and benchmarks link too.
noinst_LTLIBRARIES += libigpucli.la
libigpucli_la_SOURCES = \
	src/cli/conf_parser.c src/cli/conf_parser.h \
	src/cli/conf_scanner.c src/cli/conf_scanner.h \
	src/cli/number.c src/cli/number.h \
	src/cli/recording.c src/cli/recording.h

bin_PROGRAMS += intel-gpu-metrics
intel_gpu_metrics_SOURCES = \
	src/cli/child.c src/cli/child.h \
	src/cli/conf_file.c src/cli/conf_file.h \
	src/cli/counter_values.c src/cli/counter_values.h \
	src/cli/doctor.c \
	src/cli/engines.c src/cli/engines.h \
	src/cli/findings.c src/cli/findings.h \
	src/cli/gpus.c src/cli/gpus.h \
	src/cli/host.c src/cli/host.h \
	src/cli/json.c src/cli/json.h \
	src/cli/libraries.c src/cli/libraries.h \
	src/cli/list.c \
	src/cli/loan.c src/cli/loan.h \
	src/cli/main.c \
	src/cli/options.c src/cli/options.h \
	src/cli/pause.c \
	src/cli/record.c \
	src/cli/screen.c src/cli/screen.h \
	src/cli/selftest.c \
	src/cli/summary.c src/cli/summary.h \
	src/cli/survey.c src/cli/survey.h \
	src/cli/terminal.c src/cli/terminal.h \
	src/cli/types_db.c src/cli/types_db.h \
	src/cli/verdict.c src/cli/verdict.h \
	src/cli/view.c src/cli/view.h \
	src/cli/watch.c \
	src/cli/command.h
intel_gpu_metrics_LDADD = libigpucli.la libigpu.la
intel_gpu_metrics_LDFLAGS = $(AM_LDFLAGS) $(PIE_LDFLAGS)

dist_man1_MANS = docs/intel-gpu-metrics.1
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = src/cli/bash/intel-gpu-metrics
