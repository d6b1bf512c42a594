"""From a diagram and evidence to a posterior: circuit, problem, method, result."""
