"""The methods of "Memetic Semantic Genetic Programming" (Ffrancon and Schoenauer, 2015), with its rivals."""
