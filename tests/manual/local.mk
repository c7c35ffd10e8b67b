manual_tests = tests/manual/test_code.py tests/manual/test_commands.py tests/manual/test_pages.py
TESTS += $(manual_tests)
training_tests += tests/manual/test_examples.py
EXTRA_DIST += $(manual_tests) tests/manual/commands.py tests/manual/context.h \
	tests/manual/pages.py tests/manual/reader.py tests/manual/test_examples.py

check_PROGRAMS += tests/manual/run_kernel
tests_manual_run_kernel_SOURCES = tests/manual/run_kernel.c
tests_manual_run_kernel_LDADD = libdim0.la
