libdim0_nn_la_SOURCES += \
	lib/nn/layers/concatenation.c \
	lib/nn/layers/embedding.c \
	lib/nn/layers/indices.c \
	lib/nn/layers/indices.h \
	lib/nn/layers/item_pooling.c \
	lib/nn/layers/padding.c
nn_cl_files += \
	$(srcdir)/cl/nn/copy_lines.cl \
	$(srcdir)/cl/nn/embedding.cl \
	$(srcdir)/cl/nn/indices.cl \
	$(srcdir)/cl/nn/item_pool.cl \
	$(srcdir)/cl/nn/item_spread.cl
if HAVE_CHECK
dist_tests_nn_suite_SOURCES += \
	tests/nn/items.c \
	tests/nn/items_embedding.c \
	tests/nn/ragged_passes.c
endif
