## Included under HAVE_NN.
NN_LIBS = libdim0-nn.la libdim0-blas.la libdim0-io.la libdim0.la

if HAVE_CHECK
check_PROGRAMS += tests/nn/suite
TESTS += tests/nn/suite
training_tests += tests/nn/strict.sh
tests_nn_suite_SOURCES = \
	tests/nn/attention.c \
	tests/nn/checkpoint_refusals.c \
	tests/nn/checkpoints.c \
	tests/nn/datasets.c \
	tests/nn/ensemble_checkpoints.c \
	tests/nn/ensemble_faults.c \
	tests/nn/ensemble_layers.c \
	tests/nn/ensembles.c \
	tests/nn/fixtures.c \
	tests/nn/image_chains.c \
	tests/nn/image_reference.c \
	tests/nn/image_reference.h \
	tests/nn/image_samples.c \
	tests/nn/image_windows.c \
	tests/nn/images.c \
	tests/nn/items.c \
	tests/nn/items_embedding.c \
	tests/nn/kept_programs.c \
	tests/nn/last_axis.c \
	tests/nn/layer_trials.c \
	tests/nn/layer_trials.h \
	tests/nn/layers.c \
	tests/nn/layers_batch_norm.c \
	tests/nn/layers_linear.c \
	tests/nn/layers_own.c \
	tests/nn/main.c \
	tests/nn/models.c \
	tests/nn/nets.c \
	tests/nn/nets.h \
	tests/nn/optimizers.c \
	tests/nn/own_losses.c \
	tests/nn/passes.c \
	tests/nn/ragged_datasets.c \
	tests/nn/ragged_passes.c \
	tests/nn/ragged_samples.c \
	tests/nn/ranks.c \
	tests/nn/samples.c \
	tests/nn/trainee.c \
	tests/nn/trainee.h \
	tests/nn/twins.c \
	tests/nn/twins.h \
	tests/support/processors.c
tests_nn_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_nn_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_nn_suite_LDADD = $(NN_LIBS) $(HARNESS_LIBS) $(OPENCL_LIBS) -lm

check_PROGRAMS += tests/nn/lost_devices
training_tests += tests/nn/lost_devices
tests_nn_lost_devices_SOURCES = \
	tests/layer/load.c \
	tests/nn/lost_devices.c \
	tests/nn/nets.c \
	tests/nn/trainee.c
tests_nn_lost_devices_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_nn_lost_devices_CFLAGS = $(HARNESS_CFLAGS)
tests_nn_lost_devices_LDADD = $(NN_LIBS) $(HARNESS_LIBS) $(OPENCL_LIBS) -lm

## The planner's functions are hidden in the library, so this has its own copy.
check_PROGRAMS += tests/nn/image_tiles
training_tests += tests/nn/image_tiles tests/nn/oclgrind.sh
tests_nn_image_tiles_SOURCES = \
	lib/nn/layers/convolution_tiled_plan.c \
	tests/nn/image_reference.c \
	tests/nn/image_tiles.c \
	tests/nn/layer_trials.c \
	tests/nn/nets.c \
	tests/nn/tile_layers.h \
	tests/nn/tile_plans.c \
	tests/nn/tile_plans.h
tests_nn_image_tiles_CPPFLAGS = $(HARNESS_CPPFLAGS) $(ADDON_CPPFLAGS) -I$(srcdir)/lib
tests_nn_image_tiles_CFLAGS = $(HARNESS_CFLAGS)
tests_nn_image_tiles_LDADD = $(NN_LIBS) $(HARNESS_LIBS) -lm

check_PROGRAMS += tests/nn/resident_step
training_tests += tests/nn/resident_step
tests_nn_resident_step_SOURCES = tests/layer/load.c tests/nn/nets.c tests/nn/resident_step.c
tests_nn_resident_step_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_nn_resident_step_CFLAGS = $(HARNESS_CFLAGS)
tests_nn_resident_step_LDADD = $(NN_LIBS) $(HARNESS_LIBS) $(OPENCL_LIBS) -lm
endif
pytorch_tests = tests/nn/pytorch.sh
EXTRA_DIST += tests/nn/oclgrind.sh tests/nn/pytorch tests/nn/pytorch.sh tests/nn/strict.sh

## The examples.
TESTS += tests/programs/test_train_input.py
training_tests += tests/programs/test_train.py
long_training_tests += tests/programs/fashion_mnist.py
EXTRA_DIST += tests/programs/test_train_input.py tests/programs/test_train.py \
	tests/programs/training.py tests/programs/fashion_mnist.py

TESTS += tests/programs/test_sample_grads.py
long_training_tests += tests/programs/million_samples.py
EXTRA_DIST += tests/programs/million_samples.py tests/programs/sampling.py \
	tests/programs/test_sample_grads.py

## The example's model as a module, for the comparison with PyTorch.
check_LTLIBRARIES += tests/nn/ragged_model.la
tests_nn_ragged_model_la_SOURCES =
tests_nn_ragged_model_la_LIBADD = examples/libragged.la libdim0-nn.la libdim0.la
tests_nn_ragged_model_la_LDFLAGS = -module -shared -avoid-version -rpath $(abs_builddir)/tests/nn

training_tests += tests/programs/test_ragged.py
EXTRA_DIST += tests/programs/test_ragged.py

TESTS += tests/programs/test_ensemble.py
EXTRA_DIST += tests/programs/test_ensemble.py
