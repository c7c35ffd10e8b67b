libdim0_la_SOURCES += lib/loop/accord.c lib/loop/accord.h

if HAVE_CHECK
tests_core_suite_SOURCES += \
	tests/core/conditions.c \
	tests/core/loop_callbacks.c \
	tests/core/loop_misuse.c \
	tests/core/loop_property.c \
	tests/core/loop_ranks.c \
	tests/core/loop_steps.c \
	tests/core/loop_threads.c \
	tests/core/loops.c \
	tests/core/loops.h \
	tests/core/walk.c
tests_layer_core_suite_SOURCES += tests/layer/core/loops.c
endif

EXTRA_DIST += tests/programs/anneal-1.safetensors tests/programs/annealing.py \
	tests/programs/million_steps.py

.PHONY: check-long-anneal
check-long-programs: check-long-anneal
check-long-anneal: all
if HAVE_NUMPY
	$(AM_TESTS_ENVIRONMENT) $(PYTHON) -B $(srcdir)/tests/programs/million_steps.py || \
	    test $$? -eq 77
else
	@echo "SKIP: tests/programs/million_steps.py: configure found no Python with NumPy"
endif
