"""Files that hold many images, which are read where they lie."""
