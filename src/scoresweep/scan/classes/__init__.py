"""Reading a log of many classes: their names, their scores, and what rows say across them."""
