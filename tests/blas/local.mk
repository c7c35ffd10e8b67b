## Included under HAVE_BLAS.
if HAVE_CHECK
check_PROGRAMS += tests/blas/suite
TESTS += tests/blas/suite
training_tests += tests/blas/strict.sh
long_training_tests += tests/blas/long.sh
## tiles.c is hidden in the library, so this has its own copy.
tests_blas_suite_SOURCES = \
	lib/blas/tiles.c \
	tests/blas/blas.h \
	tests/blas/clblast.c \
	tests/blas/common.c \
	tests/blas/extending.c \
	tests/blas/kernels.c \
	tests/blas/main.c \
	tests/blas/pieces.c \
	tests/blas/products.c \
	tests/blas/refusals.c \
	tests/blas/vectors.c \
	tests/support/processors.c \
	tests/support/processors.h
tests_blas_suite_CPPFLAGS = $(HARNESS_CPPFLAGS) -I$(srcdir)/lib/addon $(CLBLAST_CFLAGS)
tests_blas_suite_CFLAGS = $(HARNESS_CFLAGS)
tests_blas_suite_LDADD = libdim0-blas.la $(HARNESS_LIBS) $(CLBLAST_LIBS) $(OPENCL_LIBS) -lm
endif
EXTRA_DIST += tests/blas/long.sh tests/blas/strict.sh
