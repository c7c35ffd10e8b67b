## Optimisers and checkpoints.
libdim0_nn_la_SOURCES += \
	lib/nn/checkpoint_format.c \
	lib/nn/checkpoint_format.h \
	lib/nn/checkpoint_load.c \
	lib/nn/checkpoint_model.c \
	lib/nn/checkpoint_reader.c \
	lib/nn/checkpoint_reader.h \
	lib/nn/checkpoint_save.c \
	lib/nn/optimizer.c \
	lib/nn/optimizer.h
nn_cl_files += $(srcdir)/cl/nn/optimizers.cl

if HAVE_CHECK
dist_tests_nn_suite_SOURCES = tests/nn/checkpoint_refusals.c tests/nn/trainee.c tests/nn/trainee.h
endif
EXTRA_DIST += tests/nn/checkpoint-1.safetensors
