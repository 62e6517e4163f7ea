check_LTLIBRARIES += tests/sim/preload.la
tests_sim_preload_la_SOURCES = \
	tests/sim/link.c \
	tests/sim/link.h \
	tests/sim/preload/descriptors.c \
	tests/sim/preload/fanotify.c \
	tests/sim/preload/open.c \
	tests/sim/preload/paths.c \
	tests/sim/preload/preload.h \
	tests/sim/preload/sockets.c \
	tests/sim/preload/stat.c \
	tests/sim/preload/syscall.c \
	tests/sim/preload/time.c
tests_sim_preload_la_CPPFLAGS = -D_GNU_SOURCE
tests_sim_preload_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_sim_preload_la_LIBADD = -ldl -lpthread

check_LTLIBRARIES += tests/sim/scarcity.la
tests_sim_scarcity_la_SOURCES = tests/sim/link.c tests/sim/preload/scarcity.c
tests_sim_scarcity_la_CPPFLAGS = $(tests_sim_preload_la_CPPFLAGS)
tests_sim_scarcity_la_LDFLAGS = $(tests_sim_preload_la_LDFLAGS)
tests_sim_scarcity_la_LIBADD = $(tests_sim_preload_la_LIBADD)
# The leak checker excuses the dynamic linker only if it sees it as the caller.
tests_sim_scarcity_la_CFLAGS = $(AM_CFLAGS) -foptimize-sibling-calls
