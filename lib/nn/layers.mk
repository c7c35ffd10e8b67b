libdim0_nn_la_SOURCES += \
	lib/nn/layers/activations.c \
	lib/nn/layers/line_sums.c \
	lib/nn/layers/line_sums.h \
	lib/nn/layers/linear.c
nn_cl_files += $(srcdir)/cl/nn/line_sums.cl
