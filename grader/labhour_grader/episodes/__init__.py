"""Episodes and attempts in a class: beginning and ending them, and grading them."""
