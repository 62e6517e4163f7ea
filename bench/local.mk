# Benchmarks run what scripts/build has installed. ARGS go to the benchmark.
BENCH = IGPU_BUILD=$(abs_builddir) PYTHONPATH=$(abs_srcdir)/tests:$(abs_srcdir)/bench \
	/usr/bin/python3 -B -m

bench-fleet:
	@$(BENCH) fleet $(ARGS)
.PHONY: bench-fleet
