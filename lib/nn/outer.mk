libdim0_nn_la_SOURCES += lib/nn/checkpoint_ensemble.c
if HAVE_CHECK
dist_tests_nn_suite_SOURCES += tests/nn/ensemble_checkpoints.c
endif

noinst_LTLIBRARIES += examples/libpairs.la
examples_libpairs_la_SOURCES = examples/pairs.c examples/pairs.h

noinst_PROGRAMS += examples/ensemble
examples_ensemble_SOURCES = examples/backfitting.c examples/backfitting.h examples/ensemble.c
examples_ensemble_LDADD = examples/libpairs.la libdim0-nn.la $(PROGRAM_LIBS) -lm

TESTS += tests/programs/test_ensemble.py
EXTRA_DIST += tests/programs/test_ensemble.py
