libdim0_nn_la_SOURCES += lib/nn/differences.c lib/nn/layers/parameter.c
if HAVE_CHECK
dist_tests_nn_suite_SOURCES += tests/nn/own_losses.c
endif
