## Included under HAVE_IO.
