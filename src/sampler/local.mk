if HAVE_LEVEL_ZERO
pkglibexec_PROGRAMS += intel-gpu-sampler
intel_gpu_sampler_SOURCES = \
	src/sampler/confine.c src/sampler/confine.h \
	src/sampler/copier.c src/sampler/copier.h \
	src/sampler/driver.c src/sampler/driver.h \
	src/sampler/groups.c src/sampler/groups.h \
	src/sampler/main.c \
	src/sampler/query.c src/sampler/query.h \
	src/sampler/selftest.c src/sampler/selftest.h \
	src/sampler/serve.c src/sampler/serve.h \
	src/sampler/streamer.c src/sampler/streamer.h
intel_gpu_sampler_CPPFLAGS = $(AM_CPPFLAGS) $(LEVEL_ZERO_CFLAGS)
intel_gpu_sampler_LDADD = libigpu.la $(LEVEL_ZERO_LIBS)
intel_gpu_sampler_LDFLAGS = $(AM_LDFLAGS) -pie
endif
