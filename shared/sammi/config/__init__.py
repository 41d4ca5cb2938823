"""The validated settings models that the config file, the API and the library share."""
