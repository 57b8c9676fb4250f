"""Prior analysis: each model's complexity, and each method's accuracy at selecting models."""
