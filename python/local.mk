## The Python package. pip builds it by setup.py; the tests link it to this build instead.
TESTS += python/tests/run.sh
training_tests += python/tests/bridges.sh
long_training_tests += python/tests/bridges.sh
if TESTS_PACKAGE
check_DATA += python-package
endif

.PHONY: python-package check-wheel clean-python

python-package: $(lib_LTLIBRARIES)
	$(AM_V_GEN)CC='$(CC)' $(PYTHON) -B $(srcdir)/python/native.py .

check-wheel:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS=python/tests/installing.py

clean-local: clean-python
clean-python:
	test '$(srcdir)' = . || rm -rf python/dim0
	rm -f python/dim0/_native/declarations.py python/dim0/_native/lib*.so.*

EXTRA_DIST += \
	python/dim0/__init__.py \
	python/dim0/_arguments.py \
	python/dim0/_array.py \
	python/dim0/_batches.py \
	python/dim0/_callbacks.py \
	python/dim0/_convert.py \
	python/dim0/_creation.py \
	python/dim0/_errors.py \
	python/dim0/_event.py \
	python/dim0/_files.py \
	python/dim0/_host.py \
	python/dim0/_kernel.py \
	python/dim0/_launch.py \
	python/dim0/_lifetime.py \
	python/dim0/_loop.py \
	python/dim0/_native/__init__.py \
	python/dim0/_operation.py \
	python/dim0/_operators.py \
	python/dim0/_repeats.py \
	python/dim0/_runtime.py \
	python/dim0/_tasks.py \
	python/dim0/_waiting.py \
	python/dim0/dask/__init__.py \
	python/dim0/dask/_blocks.py \
	python/dim0/dask/_parcel.py \
	python/dim0/dask/_plugin.py \
	python/dim0/dask/_trainer.py \
	python/dim0/linalg.py \
	python/dim0/nn/__init__.py \
	python/dim0/nn/_dataset.py \
	python/dim0/nn/_ensemble.py \
	python/dim0/nn/_feeds.py \
	python/dim0/nn/_graph.py \
	python/dim0/nn/_layers.py \
	python/dim0/nn/_methods.py \
	python/dim0/nn/_model.py \
	python/dim0/nn/_optimizer.py \
	python/dim0/nn/_owned.py \
	python/dim0/nn/_tensors.py \
	python/dim0/py.typed \
	python/dim0/raw.py \
	python/dim0/torch/__init__.py \
	python/dim0/torch/_autograd.py \
	python/dim0/torch/_conversion.py \
	python/dim0/torch/_modules.py \
	python/dim0/torch/_operations.py \
	python/dim0/torch/_program.py \
	python/dim0/torch/_tracing.py \
	python/dim0/torch/_training.py \
	python/examples/anneal.py \
	python/examples/dask_slurm.py \
	python/examples/ensemble.py \
	python/examples/ragged.py \
	python/examples/sample_grads.py \
	python/examples/train.py \
	python/native.py \
	python/pyproject.toml \
	python/setup.py \
	python/tests/bridges.sh \
	python/tests/bridges/test_dask.py \
	python/tests/bridges/test_pages.py \
	python/tests/bridges/test_torch_modules.py \
	python/tests/bridges/test_torch_training.py \
	python/tests/conftest.py \
	python/tests/installing.py \
	python/tests/run.sh \
	python/tests/support.py \
	python/tests/test_arrays.py \
	python/tests/test_batches.py \
	python/tests/test_examples.py \
	python/tests/test_files.py \
	python/tests/test_interrupts.py \
	python/tests/test_kernels.py \
	python/tests/test_lifetimes.py \
	python/tests/test_loops.py \
	python/tests/test_networks.py \
	python/tests/test_stored.py
