if HAVE_CHECK
tests_core_suite_SOURCES += tests/core/ragged.c
endif
