"""Work and its limits: the board, with its threads and artifacts."""
