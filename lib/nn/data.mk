libdim0_nn_la_SOURCES += \
	lib/nn/batches.c \
	lib/nn/dataset.c \
	lib/nn/errand.c \
	lib/nn/errand.h \
	lib/nn/field.c \
	lib/nn/field.h \
	lib/nn/inference.c \
	lib/nn/shuffle.c \
	lib/nn/shuffle.h

noinst_LTLIBRARIES += examples/libnetworks.la
examples_libnetworks_la_SOURCES = examples/networks.c examples/networks.h

noinst_PROGRAMS += examples/train
examples_train_SOURCES = examples/train.c examples/train_settings.c examples/train_settings.h \
	examples/images.c examples/images.h examples/progress.c examples/progress.h
examples_train_LDADD = examples/libnetworks.la libdim0-nn.la $(PROGRAM_LIBS) -lm

TESTS += tests/programs/test_train_input.py
training_tests += tests/programs/test_train.py
long_training_tests += tests/programs/fashion_mnist.py
EXTRA_DIST += tests/programs/test_train_input.py tests/programs/test_train.py \
	tests/programs/training.py tests/programs/fashion_mnist.py
