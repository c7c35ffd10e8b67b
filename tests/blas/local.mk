## Included under HAVE_BLAS.
