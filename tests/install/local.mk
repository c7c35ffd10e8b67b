EXTRA_DIST += tests/install/consumer.c tests/install/io_consumer.c tests/install/installed.sh

if HAVE_CXX17
installcheck_cxx = $(CXX)
endif

installcheck-local:
	CC='$(CC) $(SANITIZER_FLAGS)' CXX='$(installcheck_cxx)' NM='$(NM)' \
	    PKG_CONFIG='$(PKG_CONFIG)' OPENCL_CFLAGS='$(OPENCL_CFLAGS)' \
	    $(SHELL) $(srcdir)/tests/install/installed.sh '$(pkgconfigdir)' '$(bindir)'
