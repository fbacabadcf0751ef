"""From a table and terms to the arrays that the core takes."""
