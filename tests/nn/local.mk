## Included under HAVE_NN.
NN_LIBS = libdim0-nn.la libdim0-blas.la libdim0-io.la libdim0.la

if HAVE_CHECK
check_PROGRAMS += tests/nn/suite
TESTS += tests/nn/suite
training_tests += tests/nn/strict.sh
tests_nn_suite_SOURCES = \
	tests/nn/checkpoints.c \
	tests/nn/datasets.c \
	tests/nn/image_reference.c \
	tests/nn/image_reference.h \
	tests/nn/image_samples.c \
	tests/nn/image_windows.c \
	tests/nn/images.c \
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
	tests/nn/passes.c \
	tests/nn/samples.c
tests_nn_suite_CPPFLAGS = $(HARNESS_CPPFLAGS)
tests_nn_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_nn_suite_LDADD = $(NN_LIBS) $(HARNESS_LIBS) -lm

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
endif
training_tests += tests/nn/pytorch.sh
EXTRA_DIST += tests/nn/pytorch tests/nn/pytorch.sh tests/nn/strict.sh
