libdim0_nn_la_SOURCES += \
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
	lib/nn/layers/linear.h \
	lib/nn/layers/stacked_linear.c
nn_cl_files += $(srcdir)/cl/nn/stacked_product.cl

if HAVE_CHECK
dist_tests_nn_suite_SOURCES += tests/nn/ensemble_faults.c tests/nn/ensemble_layers.c \
	tests/nn/ensembles.c tests/nn/twins.c tests/nn/twins.h
endif
