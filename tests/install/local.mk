install_tests = tests/install/headers.sh tests/install/pkg-config.sh tests/install/cmake.sh \
	tests/install/command.sh
EXTRA_DIST += $(install_tests) \
	tests/install/CMakeLists.txt \
	tests/install/blas_consumer.c \
	tests/install/common.sh \
	tests/install/consumer.c \
	tests/install/io_consumer.c \
	tests/install/mpi_consumer.c \
	tests/install/nn_consumer.c \
	tests/install/unloading.c

if HAVE_CXX17
installcheck_cxx = $(CXX) $(SANITIZER_FLAGS)
endif

## The kernels' caches are those of "make check".
installcheck-local:
	$(AM_V_at)export CC='$(CC) $(SANITIZER_FLAGS)' CXX='$(installcheck_cxx)' NM='$(NM)' \
	    PKG_CONFIG='$(PKG_CONFIG)' OPENCL_CFLAGS='$(OPENCL_CFLAGS)' \
	    PKGCONFIGDIR='$(pkgconfigdir)' BINDIR='$(bindir)' \
	    DIM0_CACHE_DIR='$(abs_builddir)/tests/scratch/dim0-cache' \
	    POCL_CACHE_DIR="$${POCL_CACHE_DIR:-$(abs_builddir)/tests/scratch/pocl-cache}"; \
	for script in $(install_tests); do $(SHELL) $(srcdir)/$$script || exit; done
