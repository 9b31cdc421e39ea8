"""From a corpus to a model: encoding it, the trainers, and the loop that keeps the best stage."""
