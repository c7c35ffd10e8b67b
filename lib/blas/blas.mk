libdim0_blas_la_SOURCES += \
	lib/blas/clblast.c \
	lib/blas/clblast.h \
	lib/blas/clblast_gate.c \
	lib/blas/errors.c \
	lib/blas/matrices.c \
	lib/blas/pieces.c \
	lib/blas/product.h \
	lib/blas/scale.c \
	lib/blas/tiles.c \
	lib/blas/tiles.h \
	lib/blas/vectors.c \
	lib/blas/vectors.h
blas_cl_files += $(srcdir)/cl/blas/norm.cl $(srcdir)/cl/blas/scale.cl
