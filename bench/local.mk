# Benchmarks run what scripts/build has installed. ARGS go to the benchmark.
BENCH = IGPU_BUILD=$(abs_builddir) PYTHONPATH=$(abs_srcdir)/tests:$(abs_srcdir)/bench \
	/usr/bin/python3 -B -m

bench-fleet:
	@$(BENCH) fleet $(ARGS)
.PHONY: bench-fleet

bench:
	@$(BENCH) cost $(ARGS)
.PHONY: bench

check_PROGRAMS += bench/cost/ledger_year bench/cost/reader
bench_cost_ledger_year_LDADD = libigpu.la
bench_cost_reader_LDADD = libigpu.la
if HAVE_LEVEL_ZERO
check_PROGRAMS += bench/cost/loop
bench_cost_loop_CPPFLAGS = $(AM_CPPFLAGS) $(LEVEL_ZERO_CFLAGS)
bench_cost_loop_LDADD = $(intel_gpu_sampler_LDADD)
endif

check_LTLIBRARIES += bench/cost/plain.la
bench_cost_plain_la_LDFLAGS = -module -avoid-version -rpath /nowhere
bench_cost_plain_la_LIBADD = -ldl
if HAVE_COLLECTD
check_LTLIBRARIES += bench/cost/constants.la
endif
bench_cost_constants_la_CPPFLAGS = -D_GNU_SOURCE $(COLLECTD_CPPFLAGS)
bench_cost_constants_la_LDFLAGS = -module -avoid-version -rpath /nowhere
