## ABI_PARTS picks some of the parts that check.py lists.
.PHONY: check-abi record-abi
if HAVE_NUMPY
abi_command = CC='$(CC) $(OPENCL_CFLAGS)' CAN_TEST_PACKAGE='$(CAN_TEST_PACKAGE)' \
	$(PYTHON) -B $(srcdir)/tests/abi/check.py
else
abi_command = echo 'SKIP: abi: configure found no Python with NumPy'; :
endif

if TESTS_PACKAGE
abi_package = python-package
endif

check-abi: $(lib_LTLIBRARIES) $(bin_PROGRAMS) $(abi_package)
	$(AM_V_at)$(abi_command) $(ABI_PARTS)

record-abi: $(lib_LTLIBRARIES) $(bin_PROGRAMS) $(abi_package)
	$(AM_V_at)$(abi_command) --record $(ABI_PARTS)

EXTRA_DIST += \
	tests/abi/check.py \
	tests/abi/command.py \
	tests/abi/command.txt \
	tests/abi/constants.py \
	tests/abi/constants.txt \
	tests/abi/libraries.py \
	tests/abi/package.py \
	tests/abi/python.txt \
	tests/abi/records.py \
	tests/abi/variables.txt \
	tests/abi/x86_64
