"""Real-valued programs: operators, representation, evaluation, text and exports."""
