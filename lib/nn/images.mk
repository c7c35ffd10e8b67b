## The layers of images.
libdim0_nn_la_SOURCES += \
	lib/nn/layers/convolution.c \
	lib/nn/layers/convolution.h \
	lib/nn/layers/filter_norms.c \
	lib/nn/layers/patch_slices.c \
	lib/nn/layers/patch_slices.h \
	lib/nn/layers/patches.c \
	lib/nn/layers/pooling.c \
	lib/nn/layers/transposition.c \
	lib/nn/layers/windows.c \
	lib/nn/layers/windows.h
nn_cl_files += \
	$(srcdir)/cl/nn/gram.cl \
	$(srcdir)/cl/nn/patches.cl \
	$(srcdir)/cl/nn/pooling.cl \
	$(srcdir)/cl/nn/transposition.cl \
	$(srcdir)/cl/nn/windows.cl
