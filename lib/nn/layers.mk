libdim0_nn_la_SOURCES += \
	lib/nn/layers/activations.c \
	lib/nn/layers/batch_norm.c \
	lib/nn/layers/dropout.c \
	lib/nn/layers/line_sums.c \
	lib/nn/layers/line_sums.h \
	lib/nn/layers/linear.c \
	lib/nn/layers/own.c \
	lib/nn/layers/own.h \
	lib/nn/layers/own_passes.c \
	lib/nn/layers/views.h
nn_cl_files += $(srcdir)/cl/nn/line_sums.cl
