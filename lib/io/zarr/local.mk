## Included under HAVE_IO. Appends to io_sources.
