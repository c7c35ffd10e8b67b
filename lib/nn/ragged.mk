libdim0_nn_la_SOURCES += \
	lib/nn/item_sums.c \
	lib/nn/item_sums.h \
	lib/nn/ragged_field.c

noinst_LTLIBRARIES += examples/libragged.la
examples_libragged_la_SOURCES = examples/ragged_model.c examples/ragged_model.h

noinst_PROGRAMS += examples/ragged
examples_ragged_SOURCES = examples/ragged.c examples/ragged_settings.c examples/ragged_settings.h
examples_ragged_LDADD = examples/libragged.la libdim0-nn.la $(PROGRAM_LIBS)

## The example's model as a module, for the comparison with PyTorch.
check_LTLIBRARIES += tests/nn/ragged_model.la
tests_nn_ragged_model_la_SOURCES =
tests_nn_ragged_model_la_LIBADD = examples/libragged.la libdim0-nn.la libdim0.la
tests_nn_ragged_model_la_LDFLAGS = -module -shared -avoid-version -rpath $(abs_builddir)/tests/nn

if HAVE_CHECK
dist_tests_nn_suite_SOURCES += tests/nn/ragged_datasets.c tests/nn/ragged_samples.c
endif
training_tests += tests/programs/test_ragged.py
EXTRA_DIST += tests/programs/test_ragged.py
