"""Model comparison: each model's cost by each method, and the quantities that maps show."""
