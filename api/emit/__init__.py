"""What is made from the table: one module for each language or library."""
