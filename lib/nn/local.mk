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
libdim0_nn_la_SOURCES = \
	lib/nn/backward.c \
	lib/nn/batch.c \
	lib/nn/batches.c \
	lib/nn/checkpoint_ensemble.c \
	lib/nn/checkpoint_format.c \
	lib/nn/checkpoint_format.h \
	lib/nn/checkpoint_load.c \
	lib/nn/checkpoint_model.c \
	lib/nn/checkpoint_reader.c \
	lib/nn/checkpoint_reader.h \
	lib/nn/checkpoint_save.c \
	lib/nn/columns.c \
	lib/nn/columns.h \
	lib/nn/dataset.c \
	lib/nn/dataset.h \
	lib/nn/differences.c \
	lib/nn/ensemble/create.c \
	lib/nn/ensemble/data.c \
	lib/nn/ensemble/ensemble.h \
	lib/nn/ensemble/families.c \
	lib/nn/ensemble/passes.c \
	lib/nn/ensemble/results.c \
	lib/nn/ensemble/shared.c \
	lib/nn/ensemble/stack.c \
	lib/nn/ensemble/stack_data.c \
	lib/nn/ensemble/tasks.c \
	lib/nn/ensemble/tensors.c \
	lib/nn/ensemble_store.h \
	lib/nn/errand.c \
	lib/nn/errand.h \
	lib/nn/field.c \
	lib/nn/field.h \
	lib/nn/forward.c \
	lib/nn/graph.c \
	lib/nn/graph.h \
	lib/nn/inference.c \
	lib/nn/item_sums.c \
	lib/nn/item_sums.h \
	lib/nn/launching.c \
	lib/nn/layer.h \
	lib/nn/layers/activations.c \
	lib/nn/layers/attention.c \
	lib/nn/layers/batch_norm.c \
	lib/nn/layers/concatenation.c \
	lib/nn/layers/convolution.c \
	lib/nn/layers/convolution.h \
	lib/nn/layers/convolution_launch.c \
	lib/nn/layers/convolution_tiled.c \
	lib/nn/layers/direct_filter.c \
	lib/nn/layers/direct_images.c \
	lib/nn/layers/convolution_tiled_plan.c \
	lib/nn/layers/convolution_tiled_plan.h \
	lib/nn/layers/dropout.c \
	lib/nn/layers/embedding.c \
	lib/nn/layers/filter_norms.c \
	lib/nn/layers/indices.c \
	lib/nn/layers/indices.h \
	lib/nn/layers/item_pooling.c \
	lib/nn/layers/joining.c \
	lib/nn/layers/last_axis.c \
	lib/nn/layers/line_sums.c \
	lib/nn/layers/line_sums.h \
	lib/nn/layers/linear.c \
	lib/nn/layers/linear.h \
	lib/nn/layers/losses.c \
	lib/nn/layers/own.c \
	lib/nn/layers/own.h \
	lib/nn/layers/own_passes.c \
	lib/nn/layers/padding.c \
	lib/nn/layers/parameter.c \
	lib/nn/layers/perceptron.c \
	lib/nn/layers/pooling.c \
	lib/nn/layers/register_tiles.c \
	lib/nn/layers/register_tiles.h \
	lib/nn/layers/stacked.h \
	lib/nn/layers/stacked_linear.c \
	lib/nn/layers/transposition.c \
	lib/nn/layers/views.h \
	lib/nn/layers/windows.c \
	lib/nn/layers/windows.h \
	lib/nn/ledger.c \
	lib/nn/ledger.h \
	lib/nn/model.c \
	lib/nn/model.h \
	lib/nn/moments.c \
	lib/nn/optimizer.c \
	lib/nn/optimizer.h \
	lib/nn/parts.c \
	lib/nn/parts.h \
	lib/nn/pass.c \
	lib/nn/pass.h \
	lib/nn/pool.c \
	lib/nn/pool.h \
	lib/nn/ragged_field.c \
	lib/nn/sample_taker.c \
	lib/nn/sample_taker.h \
	lib/nn/samples.c \
	lib/nn/shuffle.c \
	lib/nn/shuffle.h \
	lib/nn/splitmix.h \
	lib/nn/tensor.c \
	lib/nn/tensor.h \
	lib/nn/weights.c

nn_cl_files = \
	$(srcdir)/cl/nn/activations.cl \
	$(srcdir)/cl/nn/attention.cl \
	$(srcdir)/cl/nn/columns.cl \
	$(srcdir)/cl/nn/copy_lines.cl \
	$(srcdir)/cl/nn/cross_entropy.cl \
	$(srcdir)/cl/nn/cross_entropy_back.cl \
	$(srcdir)/cl/nn/decay.cl \
	$(srcdir)/cl/nn/direct_filter.cl \
	$(srcdir)/cl/nn/direct_images.cl \
	$(srcdir)/cl/nn/embedding.cl \
	$(srcdir)/cl/nn/gram.cl \
	$(srcdir)/cl/nn/indices.cl \
	$(srcdir)/cl/nn/item_pool.cl \
	$(srcdir)/cl/nn/item_spread.cl \
	$(srcdir)/cl/nn/join_parts.cl \
	$(srcdir)/cl/nn/last_axis.cl \
	$(srcdir)/cl/nn/ledger.cl \
	$(srcdir)/cl/nn/line_sums.cl \
	$(srcdir)/cl/nn/optimizers.cl \
	$(srcdir)/cl/nn/patches.cl \
	$(srcdir)/cl/nn/perceptron.cl \
	$(srcdir)/cl/nn/pooling.cl \
	$(srcdir)/cl/nn/register_tiles.cl \
	$(srcdir)/cl/nn/segments.cl \
	$(srcdir)/cl/nn/stacked_cpu.cl \
	$(srcdir)/cl/nn/stacked_gpu.cl \
	$(srcdir)/cl/nn/stacked_parts.cl \
	$(srcdir)/cl/nn/stacked_product.cl \
	$(srcdir)/cl/nn/tiled_convolution.cl \
	$(srcdir)/cl/nn/transposition.cl \
	$(srcdir)/cl/nn/windows.cl

nodist_libdim0_nn_la_SOURCES = cl/nn_embedded.c
libdim0_nn_la_CPPFLAGS = $(ADDON_CPPFLAGS)
libdim0_nn_la_CFLAGS = $(ADDON_CFLAGS)
libdim0_nn_la_LIBADD = lib/addon/libaddon.la libdim0-blas.la libdim0-io.la libdim0.la \
	$(OPENCL_LIBS) -lm
libdim0_nn_la_LDFLAGS = $(LIBRARY_LDFLAGS) -version-info 0:0:0

cl/nn_embedded.c: $(nn_cl_files) $(srcdir)/cl/embed.awk $(srcdir)/lib/nn/local.mk
	$(AM_V_GEN)$(MKDIR_P) cl && \
	    $(AWK) -v prefix=d0n -f $(srcdir)/cl/embed.awk $(nn_cl_files) >$@.part && mv $@.part $@

EXTRA_DIST += $(nn_cl_files)
CLEANFILES += cl/nn_embedded.c
