"""Method `refined`: the mode model, with a small CNN that separates objects from shadows and dynamic background."""
