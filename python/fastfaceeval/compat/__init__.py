"""Other toolkits' functions, under their own signatures."""
