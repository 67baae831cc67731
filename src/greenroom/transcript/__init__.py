"""Messages, and the derived records that hang on them."""
