"""The verbs that put questions to a circuit, and the results that they return."""
