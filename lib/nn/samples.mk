libdim0_nn_la_SOURCES += \
	lib/nn/parts.c \
	lib/nn/parts.h \
	lib/nn/sample_taker.c \
	lib/nn/sample_taker.h \
	lib/nn/samples.c
nn_cl_files += $(srcdir)/cl/nn/columns.cl

noinst_LTLIBRARIES += examples/libsampler.la
examples_libsampler_la_SOURCES = examples/sampler.c examples/sampler.h

noinst_PROGRAMS += examples/sample_grads
examples_sample_grads_SOURCES = examples/sample_grads.c
examples_sample_grads_LDADD = examples/libsampler.la libdim0-nn.la $(PROGRAM_LIBS)

TESTS += tests/programs/test_sample_grads.py
long_training_tests += tests/programs/million_samples.py
EXTRA_DIST += tests/programs/million_samples.py tests/programs/sampling.py \
	tests/programs/test_sample_grads.py
