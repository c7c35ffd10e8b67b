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
example_sources = examples/arguments.c examples/arguments.h examples/program.c examples/program.h

noinst_PROGRAMS += examples/anneal
examples_anneal_SOURCES = examples/anneal.c examples/checkpoint.c examples/checkpoint.h \
	examples/progress.c examples/progress.h examples/snapshot.c examples/snapshot.h \
	$(example_sources)
examples_anneal_LDADD = examples/libannealer.la $(PROGRAM_LIBS)
endif

if HAVE_NN
trainer_sources = examples/trainer.c examples/trainer.h $(example_sources)

noinst_LTLIBRARIES += examples/libnetworks.la
examples_libnetworks_la_SOURCES = examples/networks.c examples/networks.h examples/try.h

noinst_PROGRAMS += examples/train
examples_train_SOURCES = examples/train.c examples/train_settings.c examples/train_settings.h \
	examples/images.c examples/images.h examples/progress.c examples/progress.h $(trainer_sources)
examples_train_LDADD = examples/libnetworks.la libdim0-nn.la $(PROGRAM_LIBS) -lm

if HAVE_MPI
noinst_PROGRAMS += examples/overhead
examples_overhead_SOURCES = examples/bars.c examples/bars.h examples/images.c examples/overhead.c \
	examples/ways.c examples/ways.h $(example_sources)
examples_overhead_LDADD = examples/libnetworks.la libdim0-nn.la $(PROGRAM_LIBS) -lm
endif

noinst_LTLIBRARIES += examples/libsampler.la
examples_libsampler_la_SOURCES = examples/sampler.c examples/sampler.h

noinst_PROGRAMS += examples/sample_grads
examples_sample_grads_SOURCES = examples/sample_grads.c $(example_sources)
examples_sample_grads_LDADD = examples/libsampler.la libdim0-nn.la $(PROGRAM_LIBS)

noinst_LTLIBRARIES += examples/libragged.la
examples_libragged_la_SOURCES = examples/ragged_model.c examples/ragged_model.h

noinst_PROGRAMS += examples/ragged
examples_ragged_SOURCES = examples/ragged.c examples/ragged_settings.c examples/ragged_settings.h \
	$(trainer_sources)
examples_ragged_LDADD = examples/libragged.la libdim0-nn.la $(PROGRAM_LIBS)

noinst_LTLIBRARIES += examples/libpairs.la
examples_libpairs_la_SOURCES = examples/pairs.c examples/pairs.h

noinst_PROGRAMS += examples/ensemble
examples_ensemble_SOURCES = examples/backfitting.c examples/backfitting.h examples/ensemble.c \
	$(trainer_sources)
examples_ensemble_LDADD = examples/libpairs.la libdim0-nn.la $(PROGRAM_LIBS) -lm
endif

EXTRA_DIST += examples/slurm
