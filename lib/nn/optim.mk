## Optimisers and checkpoints.
libdim0_nn_la_SOURCES += \
	lib/nn/checkpoint_format.c \
	lib/nn/checkpoint_format.h \
	lib/nn/checkpoint_load.c \
	lib/nn/checkpoint_reader.c \
	lib/nn/checkpoint_reader.h \
	lib/nn/checkpoint_save.c \
	lib/nn/optimizer.c \
	lib/nn/optimizer.h
nn_cl_files += $(srcdir)/cl/nn/optimizers.cl
