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
