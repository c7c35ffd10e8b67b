libdim0_la_SOURCES += lib/loop/accord.c lib/loop/accord.h

if HAVE_CHECK
tests_core_suite_SOURCES += tests/core/loops.c
tests_layer_core_suite_SOURCES += tests/layer/core/loops.c
endif
