## Included under HAVE_BLAS.
pkginclude_HEADERS += include/dim0/blas.h include/dim0/blas_pieces.h
pkgconfig_DATA += dim0-blas.pc

lib_LTLIBRARIES += libdim0-blas.la
libdim0_blas_la_SOURCES = lib/blas/backends.h
blas_cl_files =
include lib/blas/blas.mk
include lib/blas/gemm.mk

nodist_libdim0_blas_la_SOURCES = cl/blas_embedded.c
libdim0_blas_la_CPPFLAGS = $(ADDON_CPPFLAGS) $(CLBLAST_CFLAGS)
libdim0_blas_la_CFLAGS = $(ADDON_CFLAGS)
libdim0_blas_la_LIBADD = lib/addon/libaddon.la libdim0.la $(CLBLAST_LIBS) $(OPENCL_LIBS) -lm
libdim0_blas_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -no-undefined

cl/blas_embedded.c: $(blas_cl_files) $(srcdir)/cl/embed.awk Makefile
	$(AM_V_GEN)$(MKDIR_P) cl && \
	    $(AWK) -v prefix=d0b -f $(srcdir)/cl/embed.awk $(blas_cl_files) /dev/null >$@.part && mv $@.part $@

EXTRA_DIST += $(blas_cl_files)
CLEANFILES += cl/blas_embedded.c
