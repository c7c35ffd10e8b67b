EXTRA_DIST += tests/install/blas_consumer.c tests/install/consumer.c tests/install/installed.sh \
	tests/install/io_consumer.c tests/install/mpi_consumer.c tests/install/nn_consumer.c

if HAVE_CXX17
installcheck_cxx = $(CXX)
endif

installcheck-local:
	CC='$(CC) $(SANITIZER_FLAGS)' CXX='$(installcheck_cxx)' NM='$(NM)' \
	    PKG_CONFIG='$(PKG_CONFIG)' OPENCL_CFLAGS='$(OPENCL_CFLAGS)' \
	    $(SHELL) $(srcdir)/tests/install/installed.sh '$(pkgconfigdir)' '$(bindir)'
