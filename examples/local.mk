noinst_LTLIBRARIES += examples/libannealer.la
examples_libannealer_la_SOURCES = examples/annealer.c examples/annealer.h

noinst_PROGRAMS += examples/first
examples_first_SOURCES = examples/first.c
examples_first_LDADD = libdim0.la

noinst_PROGRAMS += examples/ragged_kernel
examples_ragged_kernel_SOURCES = examples/ragged_kernel.c
examples_ragged_kernel_LDADD = libdim0.la

noinst_PROGRAMS += examples/raw_kernel
examples_raw_kernel_SOURCES = examples/raw_kernel.c
examples_raw_kernel_LDADD = libdim0.la

if HAVE_IO
noinst_PROGRAMS += examples/anneal
examples_anneal_SOURCES = examples/anneal.c examples/checkpoint.c examples/checkpoint.h \
	examples/progress.c examples/progress.h examples/snapshot.c examples/snapshot.h
examples_anneal_LDADD = examples/libannealer.la $(PROGRAM_LIBS)
endif
