"""A Result in; tables, files and plots out."""
