libdim0_nn_la_SOURCES += lib/nn/layers/attention.c lib/nn/layers/last_axis.c
nn_cl_files += $(srcdir)/cl/nn/attention.cl $(srcdir)/cl/nn/last_axis.cl

if HAVE_CHECK
dist_tests_nn_suite_SOURCES += tests/nn/attention.c tests/nn/last_axis.c
endif
