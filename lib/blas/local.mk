## Included under HAVE_BLAS.
pkginclude_HEADERS += include/dim0/blas.h include/dim0/blas_pieces.h
pkgconfig_DATA += dim0-blas.pc

lib_LTLIBRARIES += libdim0-blas.la
libdim0_blas_la_SOURCES = \
	lib/blas/backends.h \
	lib/blas/clblast.c \
	lib/blas/clblast.h \
	lib/blas/clblast_gate.c \
	lib/blas/cpu_gemm.c \
	lib/blas/cpu_plan.c \
	lib/blas/cpu_plan.h \
	lib/blas/errors.c \
	lib/blas/matrices.c \
	lib/blas/pieces.c \
	lib/blas/product.h \
	lib/blas/scale.c \
	lib/blas/tiles.c \
	lib/blas/tiles.h \
	lib/blas/vectors.c \
	lib/blas/vectors.h

blas_cl_files = \
	$(srcdir)/cl/blas/gemm.cl \
	$(srcdir)/cl/blas/gemm_parts.cl \
	$(srcdir)/cl/blas/gemm_rows.cl \
	$(srcdir)/cl/blas/gemm_tiles.cl \
	$(srcdir)/cl/blas/norm.cl \
	$(srcdir)/cl/blas/scale.cl

nodist_libdim0_blas_la_SOURCES = cl/blas_embedded.c
libdim0_blas_la_CPPFLAGS = $(ADDON_CPPFLAGS) $(CLBLAST_CFLAGS)
libdim0_blas_la_CFLAGS = $(ADDON_CFLAGS)
libdim0_blas_la_LIBADD = lib/addon/libaddon.la libdim0.la $(CLBLAST_LIBS) $(OPENCL_LIBS) -lm
libdim0_blas_la_LDFLAGS = $(LIBRARY_LDFLAGS) -version-info 0:0:0

cl/blas_embedded.c: $(blas_cl_files) $(srcdir)/cl/embed.awk $(srcdir)/lib/blas/local.mk
	$(AM_V_GEN)$(MKDIR_P) cl && \
	    $(AWK) -v prefix=d0b -f $(srcdir)/cl/embed.awk $(blas_cl_files) >$@.part && mv $@.part $@

EXTRA_DIST += $(blas_cl_files)
CLEANFILES += cl/blas_embedded.c
