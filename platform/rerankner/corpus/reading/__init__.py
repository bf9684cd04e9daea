"""From a location to documents: finding and decoding files, telling their format, and placing their mentions."""
