## Included under HAVE_NN.
pkginclude_HEADERS += include/dim0/nn.h
nnincludedir = $(pkgincludedir)/nn
nninclude_HEADERS = \
	include/dim0/nn/checkpoint.h \
	include/dim0/nn/dataset.h \
	include/dim0/nn/ensemble.h \
	include/dim0/nn/graph.h \
	include/dim0/nn/items.h \
	include/dim0/nn/model.h \
	include/dim0/nn/optimizer.h \
	include/dim0/nn/samples.h
pkgconfig_DATA += dim0-nn.pc

lib_LTLIBRARIES += libdim0-nn.la
libdim0_nn_la_SOURCES = lib/nn/dataset.h lib/nn/ensemble_store.h lib/nn/graph.h lib/nn/layer.h lib/nn/model.h
nn_cl_files =
include lib/nn/lead.mk
include lib/nn/layers.mk
include lib/nn/images.mk
include lib/nn/optim.mk
include lib/nn/data.mk
include lib/nn/samples.mk
include lib/nn/items.mk
include lib/nn/attention.mk
include lib/nn/own.mk
include lib/nn/ragged.mk
include lib/nn/stacks.mk
include lib/nn/outer.mk

nodist_libdim0_nn_la_SOURCES = cl/nn_embedded.c
libdim0_nn_la_CPPFLAGS = $(ADDON_CPPFLAGS)
libdim0_nn_la_CFLAGS = $(ADDON_CFLAGS)
libdim0_nn_la_LIBADD = lib/addon/libaddon.la libdim0-blas.la libdim0-io.la libdim0.la \
	$(OPENCL_LIBS) -lm
libdim0_nn_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -no-undefined

cl/nn_embedded.c: $(nn_cl_files) $(srcdir)/cl/embed.awk Makefile
	$(AM_V_GEN)$(MKDIR_P) cl && \
	    $(AWK) -v prefix=d0n -f $(srcdir)/cl/embed.awk $(nn_cl_files) /dev/null >$@.part && mv $@.part $@

EXTRA_DIST += $(nn_cl_files)
CLEANFILES += cl/nn_embedded.c
